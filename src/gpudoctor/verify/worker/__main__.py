"""Run by its path, with a JSON list of calls as the only argument."""

import importlib
import os
import sys
import types

PACKAGE = "gpudoctor_worker"

if __name__ == "__main__":
    # Become a package that is on no search path, so that none of our files can shadow a module of the user's.
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
    sys.modules[PACKAGE].__path__ = [folder]
    importlib.import_module(f"{PACKAGE}.session").serve(sys.argv[1])

"""The import hook of an editable install. Tools read MAPPING, which is named as setuptools names it."""

import sys
from importlib.util import spec_from_file_location

MAPPING: dict[str, str] = {}


class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, f"{MAPPING[name]}/__init__.py") if name in MAPPING else None


def install():
    sys.meta_path.append(Finder)

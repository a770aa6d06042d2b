"""TensorRT. It builds its engines on the machine, so its files name no targets."""

import re

from gpudoctor.probes.linking import Habits, Process
from gpudoctor.probes.python import files
from gpudoctor.probes.python.context import Context
from gpudoctor.snapshot import Build


def read(context: Context) -> Build | None:
    inventory = context.inventory
    folder = inventory.folder("tensorrt")
    packages = inventory.matching(r"tensorrt(-cu\d+)?(-libs|-bindings)?")
    if folder is None or not packages:
        return None
    chosen = inventory.owner("tensorrt_libs") or packages[0]
    named = re.search(r"-cu(\d+)", " ".join(each.name for each in (chosen, *packages)))
    bindings = inventory.folder("tensorrt_bindings") or folder
    extensions = files.matching(bindings, r"(tensorrt|_C)\..*so")
    bundled = inventory.folder("tensorrt_libs")

    def start(process: Process) -> None:
        # The libs wheel opens its own files, and CUDA's wheels, before the bindings ask for them.
        for path in (
            files.matching(bundled, r"libnv(infer|infer_plugin|onnxparser)\.so\.\d+") if bundled else ()
        ):
            process.load(path, "import")
        for path in extensions:
            process.load(path, "import")

    habits = Habits(last_resort=(*filter(None, [bundled]), *context.search.wheel_folders))
    _, linked = next(filter(None, map(context.linked_runtime, extensions)), (None, None))
    return Build(
        "tensorrt",
        chosen.version,
        backend="cuda",
        runtime=named[1] if named else linked,
        compiles_kernels=True,
        libraries=context.libraries(habits, start),
        location=folder,
    )

"""CuPy. NVRTC compiles most of its kernels, and each other library serves one of its modules."""

import os
import re

from msgspec.structs import replace

from gpudoctor.probes.linking import Habits, Process
from gpudoctor.probes.python import files
from gpudoctor.probes.python.context import Context, with_targets
from gpudoctor.probes.python.sonames import cuda_sonames
from gpudoctor.snapshot import HOME_VARIABLES, Build
from gpudoctor.versions import major

_LIBRARIES = ("nvrtc", "cudart", "cublas", "cufft", "curand", "cusolver", "cusparse")
_PATHFINDER_FROM = 14  # cuda-pathfinder tries NVIDIA's wheels, then the loader, then CUDA_HOME


def read(context: Context) -> Build | None:
    build = context.installed("cupy")
    if build is None:
        return None
    folder = build.location or ""
    backends = f"{os.path.dirname(folder)}/cupy_backends/cuda"
    core = files.matching(f"{backends}/api", r"runtime\..*so")
    modules = files.matching(f"{backends}/libs", r"(cublas|curand|cusolver|cusparse)\..*so")
    modules += files.matching(f"{folder}/cuda", r"cufft\..*so")
    build = replace(_with_stack(build, [*core, *modules], context), compiles_kernels=True)
    build = with_targets(build, files.matching(f"{folder}/cuda", r"cub\..*so"))

    def start(process: Process) -> None:
        for path in core:
            process.load(path, "import")
        for path in files.matching(f"{backends}/libs", r"nvrtc\..*so") if build.backend == "cuda" else ():
            process.open(cuda_sonames(build.runtime, ["nvrtc"]), path, "gpu")
        for path in modules:
            process.load(path, "feature")

    homes = (f"{context.environ[name]}/lib64" for name in HOME_VARIABLES["cuda"] if context.environ.get(name))
    pathfinder = Habits(preloads=frozenset(_LIBRARIES), last_resort=tuple(homes))
    habits = pathfinder if major(build.version) >= _PATHFINDER_FROM else Habits()
    return replace(build, libraries=context.libraries(habits, start))


def _with_stack(build: Build, extensions: list[str], context: Context) -> Build:
    if rocm := re.search(r"rocm-(\d+)-(\d+)|^amd-", build.distribution or ""):
        return replace(build, backend="rocm", runtime=rocm[1] and f"{rocm[1]}.{rocm[2]}")
    if stated := re.match(
        r"\d+(\.\d+)?", str(files.json_object(f"{build.location}/.data/_wheel.json").get("cuda"))
    ):
        return replace(build, backend="cuda", runtime=stated[0])
    backend, runtime = next(filter(None, map(context.linked_runtime, extensions)), (None, None))
    return replace(build, backend=backend, runtime=runtime)

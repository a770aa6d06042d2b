"""llama-cpp-python. pip compiles it, for the CPU alone unless CMAKE_ARGS says otherwise."""

from msgspec.structs import replace

from gpudoctor.probes.linking import Habits
from gpudoctor.probes.python import files
from gpudoctor.probes.python.context import Context, with_targets
from gpudoctor.snapshot import Build


def read(context: Context) -> Build | None:
    build = context.installed("llama-cpp-python", "llama_cpp")
    if build is None:
        return None
    folders = (f"{build.location}/lib", build.location or "")
    libraries = [path for folder in folders for path in files.matching(folder, r".*\.so")]
    for path in sorted(libraries, key=lambda path: "ggml-" not in path):  # the backends first
        if linked := context.linked_runtime(path):
            return _gpu_build(replace(build, backend=linked[0], runtime=linked[1]), path, context)
    if any(name in path for path in libraries for name in ("ggml-vulkan", "ggml-sycl", "ggml-opencl")):
        return replace(build, backend="other")
    return replace(build, backend="cpu") if libraries else build


def _gpu_build(build: Build, path: str, context: Context) -> Build:
    libraries = context.libraries(Habits(), lambda process: process.load(path, "import"))
    return replace(with_targets(build, [path]), libraries=libraries)

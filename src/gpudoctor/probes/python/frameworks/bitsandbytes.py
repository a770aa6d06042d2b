"""bitsandbytes. It ships a library for each of several runtimes, and picks one by PyTorch's."""

import re

from msgspec.structs import replace

from gpudoctor.probes.linking import Habits, Process
from gpudoctor.probes.python import files
from gpudoctor.probes.python.context import Context, with_targets
from gpudoctor.snapshot import Build
from gpudoctor.versions import minor_release, numbers


def read(context: Context) -> Build | None:
    build, torch = context.installed("bitsandbytes"), context.builds.get("torch")
    if build is None:
        return None
    build = replace(build, role="companion", host="torch", backend="any")
    if torch is None or torch.vendor is None or not torch.runtime:
        return build
    names = " ".join(files.names(build.location or ""))
    shipped = {
        f"{major}.{minor}": f"{build.location}/{name}"
        for name, major, minor in re.findall(
            rf"(libbitsandbytes_{torch.backend}(\d+)(\d)\.(?:so|dll))", names
        )
    }
    build = replace(build, runtimes=tuple(sorted(shipped, key=numbers)))
    forced = re.fullmatch(r"(\d+)(\d)", context.environ.get("BNB_CUDA_VERSION", ""))
    runtime = f"{forced[1]}.{forced[2]}" if forced else minor_release(torch.runtime)
    if runtime not in shipped:
        return build
    process = Process(context.search, Habits(), context.torch_loads)
    process.load(shipped[runtime], "feature")
    build = replace(build, backend=torch.backend, runtime=runtime if forced else None)
    return replace(with_targets(build, [shipped[runtime]]), libraries=process.needs())

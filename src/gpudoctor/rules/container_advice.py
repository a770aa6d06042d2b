"""How each container runtime is given a GPU. The fix is never a driver inside the image."""

from gpudoctor.rules.remedies import Advice
from gpudoctor.snapshot import Snapshot, Vendor

_FLAGS = {
    "docker": {"nvidia": "docker run --gpus all", "amd": "docker run --device=/dev/kfd --device=/dev/dri"},
    "podman": {
        "nvidia": "podman run --device nvidia.com/gpu=all --security-opt=label=disable",
        "amd": "podman run --device=/dev/kfd --device=/dev/dri --group-add keep-groups",
    },
    "apptainer": {"nvidia": "apptainer exec --nv", "amd": "apptainer exec --rocm"},
}


def give_gpu(snapshot: Snapshot, vendor: Vendor) -> Advice:
    runtime = snapshot.host.container
    if runtime == "kubernetes":
        return Advice(f"Give the pod a GPU: add `{vendor}.com/gpu: 1` under the container's resources.limits")
    if runtime not in _FLAGS:
        return Advice("On the host, pass the GPU's device nodes and driver libraries into this container")
    return Advice(f"On the host, start the container again with `{_FLAGS[runtime][vendor]}`")

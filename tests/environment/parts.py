"""Tables in the rig's case format, from which the tests put environments together."""

GPUS = {
    "sm_70": {"name": "Tesla V100-PCIE-16GB", "pci": "10de:1db4", "arch": "sm_70"},
    "sm_86": {"name": "NVIDIA GeForce RTX 3090", "pci": "10de:2204", "arch": "sm_86"},
    "gfx1100": {"name": "Radeon RX 7900 XTX", "pci": "1002:744c", "arch": "gfx1100"},
}
DRIVER = {"version": "580.82.07", "cuda": "13.0"}
ARCHS = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"
TOOLKIT_LIB = "/usr/local/cuda-{}/lib64"
CUDNN_LIB = "/opt/cudnn/lib"


def package(name, version, **more):
    return {"name": name, "version": version, **more}


def gpu_package(name, version, cuda, cudnn="", **more):
    return package(name, version, **{"cuda": cuda, "cudnn": cudnn, "archs": ARCHS, **more})


def torch(version="2.5.1", cuda="12.4", cudnn="9.1.0", **more):
    return gpu_package("torch", version, cuda, cudnn, **more)


def jax(version="0.4.35", jaxlib=None, plugin=None, cudnn="9.1.0", **more):
    plugin = plugin or version
    pin = [f"jax-cuda12-pjrt=={plugin}"]
    return [
        package("jax", version, requires=[f"jaxlib<={version},>=0.4.34"]),
        package("jaxlib", jaxlib or version),
        gpu_package("jax-cuda12-plugin", plugin, "12.3", cudnn, requires=pin, **more),
        package("jax-cuda12-pjrt", plugin, cuda="12.3"),
    ]


def cudnn(version, cuda="12", **more):
    return {"name": "cudnn", "version": version, "cuda": cuda, **more}


def machine(*packages, gpu="sm_86", toolkit="", library=(), path="", **env):
    """`path` is LD_LIBRARY_PATH."""
    return {
        "gpu": [GPUS[gpu]] if gpu else [],
        **({"driver": DRIVER} if gpu.startswith("sm") else {}),
        "toolkit": [{"version": toolkit}] if toolkit else [],
        "library": list(library),
        "package": list(packages),
        "env": {**({"LD_LIBRARY_PATH": path} if path else {}), **env},
    }

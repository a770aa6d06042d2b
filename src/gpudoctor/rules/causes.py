"""Groups of ids for `echo_of`, each holding the one before."""

NO_WAY_IN = ("wsl.version-1", "wsl.no-gpu-device", "wsl.linux-driver", "container.no-gpu", "gpu.none")
NO_HARDWARE = (*NO_WAY_IN, "gpu.passthrough", "gpu.no-bar", "gpu.unhealthy")
WRONG_DRIVER = (*NO_HARDWARE, "driver.missing", "driver.dropped-gpu", "driver.too-old-for-gpu")
NO_MODULE = (*WRONG_DRIVER, "driver.wrong-module-flavor", "driver.secure-boot")
NO_DRIVER = (
    *NO_MODULE,
    "driver.nouveau",
    "driver.not-loaded",
    "driver.version-mismatch",
    "driver.shadowed-library",
)
NO_START = (
    *NO_DRIVER,
    "driver.device-access",
    "driver.fabric-manager",
    "driver.stale-uvm",
    "gpu.mig-empty",
    "gpu.hidden",
    "rocm.no-atomics",
    "rocm.bad-override",
)

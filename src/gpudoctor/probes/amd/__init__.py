"""AMD's driver, its GPUs and ROCm. None of it needs a ROCm tool."""

"""NVIDIA's driver, its GPUs and its toolkits."""

"""The selected CUDA toolkit or ROCm."""

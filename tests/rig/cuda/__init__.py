"""NVIDIA's stack: driver, toolkits and libraries."""

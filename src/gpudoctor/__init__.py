"""A doctor for CUDA and ROCm stacks. `gpudoctor.api` is public; every other module is private."""

__version__ = "0.1.0"

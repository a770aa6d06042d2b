"""The operating system, the PCI bus and the AMD stack."""

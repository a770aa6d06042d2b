"""The link to the CPU."""

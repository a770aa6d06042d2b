"""The binaries of a machine: written directly, or compiled from stubs/."""

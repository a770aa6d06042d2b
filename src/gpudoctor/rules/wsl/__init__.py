"""The Windows Subsystem for Linux."""

"""Turns a case into a machine, and runs any program in it. See docs/testing.md."""

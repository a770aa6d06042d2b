"""Reads libraries and programs without loading them. Only headers are read, so size costs little."""

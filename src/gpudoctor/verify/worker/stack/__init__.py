"""Trials of the user's own software. A framework's module imports it, and `start` finds its GPUs."""

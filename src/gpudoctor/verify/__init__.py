"""Runs trials on the GPUs and adds them to a snapshot. The rules judge them."""

"""Machines that are not meant to have a GPU."""

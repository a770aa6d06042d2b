"""The check's own limits."""

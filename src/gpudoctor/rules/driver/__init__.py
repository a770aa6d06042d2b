"""The kernel driver and its libraries."""

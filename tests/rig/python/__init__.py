"""The Python environment /srv/env."""

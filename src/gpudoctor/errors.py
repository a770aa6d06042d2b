"""The one error that users are meant to see."""


class InputError(Exception):
    """Wrong usage or unreadable input. The message is one line that names the cause; the exit status is 2."""

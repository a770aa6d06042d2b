"""The error of every reader here."""


class BinaryError(Exception):
    """The file is not of the format, or is damaged. The message does not name the file."""

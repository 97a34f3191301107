"""The exception for invalid use of a command or of the API."""


class UsageError(Exception):
    """A missing path, an invalid setting, or a named file that is not a graph. The command exits with 2."""

class DistError(Exception):
    """A problem for the user to fix. The message names the cause and holds no password."""

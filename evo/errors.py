"""The error whose message is meant for the user."""


class PhylolexError(Exception):
    """Bad input or a missing service. The message names the cause, so it needs no traceback."""

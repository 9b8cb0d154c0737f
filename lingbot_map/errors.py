"""The one error that users are meant to see."""


class InputError(Exception):
    """Bad input. The message is one line that names the cause and the cure, and is shown without a traceback."""

"""The one error that users are meant to read."""


class InputError(Exception):
    """Something that the user gave is unusable. The message names the file, the cause and the fix."""

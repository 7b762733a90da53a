"""The exception for errors that the user can correct."""

from string.templatelib import Template

from geobaseline.core.messages import Message


class InputError(Exception):
    """An argument, file or request from the user is invalid.

    The command line and the console display the message without a traceback.

    Args:
        message: Names the invalid value, the cause and the fix. If it mentions a file, pass a
            `Problem` or a template string, so that the console can abbreviate the path.
    """

    def __init__(self, message: str | Template = "") -> None:
        super().__init__(Message(message) if isinstance(message, Template) else message)

    @property
    def message(self) -> str:
        """The message with its structured fields, which `str(error)` may discard."""
        return self.args[0]

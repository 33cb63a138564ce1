"""The two kinds of failure that are not bugs."""


class UserError(Exception):
    """Stops a command. The message says what is wrong and what to do about it."""


class InvalidRecord(ValueError):
    """One record cannot be trusted. The message names the cause and never quotes the record."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

"""The kinds of failure that are not bugs."""

BAD_DETAIL = "bad_detail"
# Diagnostics with these codes are part of ordinary use, and leave the user nothing to mend.
HARMLESS = ("unfinished", BAD_DETAIL)


class UserError(Exception):
    """Stops a command. The message says what is wrong and what to do about it."""


class InvalidRecord(ValueError):
    """One record cannot be trusted. The message names the cause and never quotes the record."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class BadDetail(InvalidRecord):
    """A call counts, but without one detail. It is passed on like a skip, and never raised."""

    def __init__(self, cause: str) -> None:
        super().__init__(BAD_DETAIL, cause)

"""The kinds of failure that are not bugs."""

import os

BAD_DETAIL, CLIENT_FAULT = "bad_detail", "client_fault"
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


class ClientFault(InvalidRecord):
    """A client's code raised `error`, whose own message is left out: it may quote a prompt."""

    def __init__(self, client: str | None, error: Exception) -> None:
        frames, place = error.__traceback__, ""
        while frames:
            place = f" at {os.path.basename(frames.tb_frame.f_code.co_filename)}:{frames.tb_lineno}"
            frames = frames.tb_next
        message = f"the reader of {client} failed with {type(error).__name__}{place}"
        super().__init__(CLIENT_FAULT, message)

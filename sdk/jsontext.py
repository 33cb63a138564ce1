"""Decodes the clients' JSON, with errors that quote nothing."""

import codecs
import re
from typing import TypeVar

import msgspec

from buddyledger.model.errors import InvalidRecord

T = TypeVar("T")

# One limit for a line, a document and an export.
MAX_RECORD_BYTES = 64 * 2**20
TOO_LARGE = f"larger than {MAX_RECORD_BYTES // 2**20} MiB"

# A client may truncate text between the halves of an emoji, and msgspec rejects the half.
_LONE_SURROGATE = re.compile(
    rb"\\u(?:d[89ab][0-9a-f]{2}(?!\\ud[c-f])|(?<!\\ud[89ab]..\\u)d[c-f][0-9a-f]{2})", re.IGNORECASE
)


def decode(decoder: "msgspec.json.Decoder[T]", data: bytes | msgspec.Raw) -> T:
    """Decode, or raise InvalidRecord with a message that quotes nothing."""
    try:
        try:
            return decoder.decode(data)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            text = bytes(data).removeprefix(codecs.BOM_UTF8)
            return decoder.decode(_LONE_SURROGATE.sub(rb"\\ufffd", text))
    except msgspec.ValidationError as error:
        _, found, place = str(error).rpartition(" - at ")
        where = place if found else "the top level"
        raise InvalidRecord("bad_shape", f"a value of the wrong type at {where}") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InvalidRecord("bad_json", "not complete JSON in UTF-8") from None
    except RecursionError:
        raise InvalidRecord("too_large", "nested too deeply") from None

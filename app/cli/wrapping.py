"""Breaking sentences into lines, in English and in Chinese."""

import re

from buddyledger.internal.text import width_of

_OPENING, _CLOSING = "（“「《", "，。、；：？！）”」》"
_WIDE = f"\u2e80-\u9fff\uff00-\uffef{_OPENING}{_CLOSING}"
# A line may break before any piece. A command in backticks, a path and a word each stay whole, so
# that they can be copied. Chinese breaks between characters, but keeps its punctuation with them.
_PIECE = re.compile(
    rf"\s*[{_OPENING}]*(?:(?:`[^`]*`|[/\\][^\s`{_OPENING}{_CLOSING}]*|[^\s{_WIDE}])+|\S)"
    rf"[{_CLOSING}]*"
)


def wrap(sentence: str, width: int, indent: str = "") -> list[str]:
    """The first line starts with `indent`, and the others with as many spaces as that is wide."""
    lines = [indent]
    for number, piece in enumerate(_PIECE.findall(sentence)):
        if number and width_of(lines[-1] + piece) > width:
            lines.append(" " * width_of(indent) + piece.lstrip())
        else:
            lines[-1] += piece
    return lines

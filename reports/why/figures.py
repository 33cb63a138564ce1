"""The figures of `why`. Amounts are in one unit, and whole numbers where that is tokens."""

from datetime import datetime

import msgspec

from buddyledger.reports.usage import Usage


class Portion(msgspec.Struct, kw_only=True):
    """Some of the spending, and its `share` of the whole amount."""

    amount: int | float | None
    share: float | None = None


class Part(Portion):
    part: str
    estimated: bool


class ToolResults(Portion):
    tool: str
    uses: int
    added_tokens: int


class CacheBreaks(Portion):
    cause: str
    breaks: int
    resent_tokens: int


class LongContext(Portion):
    above_tokens: int
    calls: int


class ModelSpending(Portion):
    model: str | None
    calls: int
    total_tokens: int | None
    token_share: float | None
    credits: float | None
    credits_per_million_tokens: float | None
    credits_per_call: float | None


class CostlySession(Portion):
    """Its time is that of its first selected call."""

    session_id: str | None
    started_at: datetime
    project: str | None
    calls: int
    total_tokens: int | None
    local_time: str

    @property
    def id(self) -> str:
        return str(self.session_id)


class CostlyTurn(CostlySession):
    turn_id: str

    @property
    def id(self) -> str:
        return self.turn_id


class CheaperModel(Portion):
    """Its `amount` is what these `calls` of `model` would have cost less with `cheaper`."""

    product: str
    model: str
    cheaper: str
    calls: int


class Spending(msgspec.Struct):
    """`parts` add up to `amount`, which is the report's total, and `tools` to `tool_results`.

    `cache_breaks` and `long_context` lie within the parts.
    """

    unit: str
    amount: int | float | None
    total: Usage
    parts: list[Part]
    tools: list[ToolResults]
    cache_breaks: list[CacheBreaks]
    models: list[ModelSpending]
    sessions: list[CostlySession]
    turns: list[CostlyTurn]
    long_context: LongContext
    session_count: int
    turn_count: int

"""Calls cut into equal shares, one for each tool that they invoked, for grouping by tool."""

NAMES = """from_json(tools, '["VARCHAR"]')"""
# A sum with its parts. A sum's share is made of its parts' shares, so that each row adds up.
_WHOLES = {
    "input_tokens": ("uncached_tokens", "cache_read_tokens", "cache_write_tokens"),
    "total_tokens": ("input_tokens", "output_tokens"),
    "cost_points": ("uncached_points", "cache_read_points", "cache_write_points", "output_points"),
}
_OTHERS = ("reasoning_tokens", "claimed_tokens", "credits", "saved_points")


def by_tool(calls: str) -> str:
    """`calls` with the column `tool`. A call that invoked none stays whole, with NULL."""
    columns = dict.fromkeys([*_WHOLES, *_OTHERS, *(p for ps in _WHOLES.values() for p in ps)])
    shares = ", ".join(f"{_share(column)} AS {column}" for column in columns)
    # No kept attribute has a space in its name.
    return f"""(
        SELECT * REPLACE ({shares}) FROM (
            SELECT *, unnest("all tools") AS tool FROM (
                SELECT *, coalesce(list_sort(list_distinct({NAMES})), [NULL]) AS "all tools"
                FROM {calls}
            )
        )
    )"""


def _share(column: str) -> str:
    """SQL for one tool's share of a column. The first tool takes what rounding leaves over."""
    parts, count = _WHOLES.get(column, ()), 'len("all tools")'
    rest = " - ".join([column, *(f"coalesce({part}, 0)" for part in parts)])
    is_integer = column.endswith("_tokens")
    equal = f"(({rest}) // {count})" if is_integer else f"(({rest}) / {count})::DECIMAL(18, 6)"
    own = f'if(tool != "all tools"[1], {equal}, {rest} - {equal} * ({count} - 1))'
    return " + ".join([own, *(f"coalesce({_share(part)}, 0)" for part in parts)])

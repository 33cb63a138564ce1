"""A call's counts, which are the Gemini API's under the client's own names."""

from buddyledger.sdk import INPUT, OUTPUT, READ, REASONING, TOOL_INPUT, TOTAL, Dialect

MESSAGE_IDS = "gemini-cli message"

MESSAGE = Dialect(
    {
        "input": INPUT,
        "output": OUTPUT,
        "cached": READ,
        "thoughts": REASONING,
        "tool": TOOL_INPUT,
        "total": TOTAL,
    },
    outside_input=(TOOL_INPUT,),
    outside_output=(REASONING,),
)
EVENT = Dialect(
    {
        "input_token_count": INPUT,
        "output_token_count": OUTPUT,
        "cached_content_token_count": READ,
        "thoughts_token_count": REASONING,
        "tool_token_count": TOOL_INPUT,
        "total_token_count": TOTAL,
    },
    outside_input=(TOOL_INPUT,),
    outside_output=(REASONING,),
)

"""Providers' responses, each as the records of a file, with the counts that were billed."""

from buddyledger.usage import Counts
from support.product import CANARY

ID = "0123456789abcdef0123"
AT = 1_790_668_800
ISO = "2026-09-29T08:00:00.123456789Z"


def openai_usage(prompt, completion, **more):
    total = {"total_tokens": prompt + completion}
    return {"prompt_tokens": prompt, "completion_tokens": completion} | total | more


def plain_usage(input_tokens, output_tokens, **more):
    return {"input_tokens": input_tokens, "output_tokens": output_tokens} | more


def completion(usage, **more):
    choices = [{"message": {"content": CANARY}, "finish_reason": "stop"}]
    return {"id": ID, "created": AT, "model": "m", "choices": choices, "usage": usage} | more


def piece(finish=None, **more):
    choices = [{"delta": {} if finish else {"content": CANARY}, "finish_reason": finish}]
    return {"id": ID, "created": AT, "model": "m", "choices": choices} | more


def message(usage, **more):
    return {"id": ID, "type": "message", "model": "claude-sonnet-4-6", "usage": usage} | more


def message_start(usage, **more):
    return {"type": "message_start", "message": message(usage, **more)}


def message_delta(**usage):
    return {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}


def event(kind, status="in_progress", **more):
    response = {"id": ID, "object": "response", "created_at": AT, "model": "m", "status": status}
    return {"type": f"response.{kind}", "response": response | more}


def step(name, usage):
    return {"id": name * 20, "object": "thread.run.step", "run_id": ID, "usage": usage}


def run(status, usage=None):
    return {"id": ID, "object": "thread.run", "created_at": AT, "status": status, "usage": usage}


_COMPACTED = [
    plain_usage(2000, 600, type="compaction", cache_read_input_tokens=70_000),
    plain_usage(900, 1500, type="message"),
]
ADVISED = plain_usage(
    1700,
    500,
    iterations=[
        plain_usage(400, 100, type="message"),
        plain_usage(800, 1600, type="advisor_message", model="claude-opus-4-5"),
        plain_usage(1300, 400, type="message"),
    ],
)
_INTERACTION = {"id": ID, "object": "interaction", "status": "completed", "created": ISO}
_INTERACTION["usage"] = {
    "total_tokens": 205,
    "total_input_tokens": 40,
    "total_output_tokens": 60,
    "total_tool_use_tokens": 5,
    "total_thought_tokens": 100,
    "input_tokens_by_modality": [{"modality": "audio", "tokens": 7}],
}
_CONVERSE = {"inputTokens": 30, "outputTokens": 70, "totalTokens": 1800}
_CONVERSE |= {"cacheReadInputTokens": 1500, "cacheWriteInputTokens": 200}
_CONVERSE["cacheDetails"] = [{"ttl": "1h", "inputTokens": 150}, {"ttl": "5m", "inputTokens": 50}]
_OLLAMA = {"model": "deepseek-r1", "created_at": ISO, "message": {"content": CANARY}}
_COHERE = {"billed_units": plain_usage(5.0, 9.0), "tokens": plain_usage(496, 11)}
_COHERE_V1 = {"text": CANARY, "generation_id": ID, "meta": _COHERE}
_OVERLAPPING = {"cached_tokens": 4000, "cache_write_tokens": 4000}

SHAPES = {
    "anthropic compaction": (
        [
            message_start(plain_usage(72_000, 1)),
            {"type": "content_block_delta", "delta": {"text": CANARY}},
            message_delta(**plain_usage(900, 1500), iterations=_COMPACTED),
            {"type": "message_stop"},
        ],
        Counts(72_900, 2100, 70_000),
    ),
    "anthropic compaction alone": (
        [
            message_start(plain_usage(72_000, 1)),
            message_delta(**plain_usage(0, 0), iterations=_COMPACTED[:1]),
        ],
        Counts(72_000, 600, 70_000),
    ),
    "anthropic advisor": ([message(ADVISED)], Counts(2500, 2100)),
    "anthropic delta padded with zeros": (
        [message_start(plain_usage(92, 1)), message_delta(**plain_usage(0, 259))],
        Counts(92, 259),
    ),
    "anthropic batch": (
        [{"custom_id": "a", "result": {"message": message(plain_usage(9, 2))}}],
        Counts(9, 2),
    ),
    "assistants run": (
        [
            run("queued"),
            step("a", openai_usage(200, 20)),
            {"id": "m" * 20, "object": "thread.message.delta", "delta": {"content": CANARY}},
            step("b", openai_usage(300, 40)),
            run("completed", openai_usage(500, 60, prompt_token_details={"cached_tokens": 128})),
        ],
        Counts(500, 60, 128),
    ),
    "bedrock converse": (
        [{"output": {"message": CANARY}, "stopReason": "end_turn", "usage": _CONVERSE}],
        Counts(1730, 70, 1500, 200, 150),
    ),
    "bedrock converse stream": (
        [
            {"messageStart": {"role": "assistant"}},
            {"contentBlockDelta": {"delta": {"text": CANARY}}},
            {"messageStop": {"stopReason": "end_turn"}},
            {"metadata": {"usage": _CONVERSE}},
        ],
        Counts(1730, 70, 1500, 200, 150),
    ),
    "bedrock llama stream": (
        [
            {"generation": CANARY, "prompt_token_count": 12, "generation_token_count": 1},
            {"prompt_token_count": None, "generation_token_count": 30, "stop_reason": "stop"},
        ],
        Counts(12, 30),
    ),
    "bedrock titan": (
        [{"inputTextTokenCount": 6, "results": [{"tokenCount": 21, "outputText": CANARY}]}],
        Counts(6, 21),
    ),
    "bedrock titan embedding": ([{"inputTextTokenCount": 6, "embedding": [0.1]}], Counts(6, 0)),
    "cohere": ([{"id": ID, "message": CANARY, "usage": _COHERE}], Counts(5, 9)),
    "cohere stream": (
        [
            {"type": "message-start", "id": ID},
            {"type": "content-delta", "delta": {"message": CANARY}},
            {"type": "message-end", "delta": {"usage": {"tokens": plain_usage(496, 11)}}},
        ],
        Counts(496, 11),
    ),
    "cohere v1 stream": (
        [
            {"event_type": "stream-start", "generation_id": ID},
            {"event_type": "text-generation", "text": CANARY},
            {"event_type": "stream-end", "response": _COHERE_V1},
        ],
        Counts(5, 9),
    ),
    "cohere embedding": ([{"id": ID, "meta": {"billed_units": {"input_tokens": 4}}}], Counts(4, 0)),
    "gemini interaction": ([_INTERACTION], Counts(45, 160, None, None, None, 7, 100)),
    "gemini interaction stream": (
        [
            {"event_type": "interaction.created", "interaction": {"id": ID}},
            {"event_type": "step.delta", "delta": {"text": CANARY}},
            {"event_type": "interaction.completed", "interaction": _INTERACTION},
        ],
        Counts(45, 160, None, None, None, 7, 100),
    ),
    "gemini thoughts only in the total": (
        [completion(openai_usage(120, 30, total_tokens=480))],
        Counts(120, 360, reasoning_tokens=330),
    ),
    "groq stream": (
        [piece(), piece("stop", x_groq={"usage": openai_usage(310, 95, queue_time=0.02)})],
        Counts(310, 95),
    ),
    "mistral cache": (
        [completion(openai_usage(900, 40, num_cached_tokens=768))],
        Counts(900, 40, 768),
    ),
    "ollama stream": (
        [
            _OLLAMA | {"done": False},
            _OLLAMA | {"done": True, "prompt_eval_count": 26, "eval_count": 180},
        ],
        Counts(26, 180),
    ),
    "ollama embedding": (
        [{"model": "m", "embeddings": [[0.1]], "prompt_eval_count": 8}],
        Counts(8, 0),
    ),
    "openai batch": (
        [{"custom_id": "a", "response": {"body": completion(openai_usage(9, 2))}}],
        Counts(9, 2),
    ),
    "openai compaction": (
        [{"id": ID, "object": "response.compaction", "usage": plain_usage(5200, 340)}],
        Counts(5200, 340),
    ),
    "openai image": (
        [{"created": AT, "data": [{"b64_json": CANARY}], "usage": plain_usage(50, 4160)}],
        Counts(50, 4160),
    ),
    "openai realtime": (
        [
            event("created"),
            event(
                "done",
                "completed",
                usage=plain_usage(90, 40, output_token_details={"audio_tokens": 30}),
            ),
        ],
        Counts(90, 40, output_audio_tokens=30),
    ),
    "openai transcription": (
        [{"text": CANARY, "usage": plain_usage(14, 45, type="tokens")}],
        Counts(14, 45),
    ),
    "openrouter cache both read and written": (
        [completion(openai_usage(4010, 75, prompt_tokens_details=_OVERLAPPING))],
        Counts(4010, 75),
    ),
    "responses stream whose ids change": (
        [
            event("created", id="a" * 20),
            event("in_progress", id="b" * 20),
            {"type": "response.output_text.delta", "delta": CANARY},
            event("completed", "completed", usage=plain_usage(44, 90)),
        ],
        Counts(44, 90),
    ),
    "chat stream whose ids change": (
        [
            piece(id="a" * 20, usage=openai_usage(44, 1)),
            piece(id="b" * 20, usage=openai_usage(44, 2)),
            piece("stop", id="c" * 20),
            piece(choices=[], usage=openai_usage(44, 90)),
        ],
        Counts(44, 90),
    ),
    "voyage embedding": (
        [{"object": "list", "data": [], "model": "voyage-3", "usage": {"total_tokens": 10}}],
        Counts(10, 0),
    ),
    "writer time as text": ([completion(openai_usage(55, 210), created=str(AT))], Counts(55, 210)),
}

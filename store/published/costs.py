"""Calls as readers see them: with the derived counts, and the rates table applied."""

from buddyledger.model.fields import DAY_MS
from buddyledger.store.engine import Connection
from buddyledger.usage.pricing.rates import EPOCH_WEEKDAY
from buddyledger.usage.terms import STANDARD

_Priced = tuple[str, str | None, str, str | None]  # A model, provider, tier and region.
_TIER = f"coalesce(tier, '{STANDARD}')"
# Teams name an attribute `region`, which a column of that name would forbid.
_KEPT = """
    call_id, request_id, started_at, duration_ms, first_token_ms, status, product, host_app,
    c.model, requested_model, c.provider, session_id, turn_id, agent, purpose, project, user_id,
    machine, attributes, input_tokens, output_tokens, input_tokens + output_tokens AS total_tokens,
    CASE WHEN coalesce(cache_read_tokens, cache_write_tokens) IS NOT NULL THEN missed END
        AS uncached_tokens,
    cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, input_audio_tokens,
    reasoning_tokens, output_audio_tokens, accepted_prediction_tokens, rejected_prediction_tokens,
    credits, grain, sources, "match", conflict, claimed_tokens, call_key, generation_key, counted,
    thread_id, folder, tools, paired_keys, left_out,
    c.tier, c.region AS inference_region, searches AS web_searches, repository, branch
"""
# Tokens times USD per million tokens is points. `usage.pricing.costs` has the same in Python.
# A rate may lack a price for audio or searches. A call with those joins no rate, and is unpriced.
_AUDIO_IN = "input_audio_count * coalesce(r.input_audio, r.input)"
_AUDIO_OUT = "output_audio_count * coalesce(r.output_audio, r.output)"
_UNCACHED = f"(missed - input_audio_count) * r.input + {_AUDIO_IN}"
_READ = "hit * r.cache_read"
_WRITE = "(written - written_1h) * r.cache_write + written_1h * r.cache_write_1h"
_OUTPUT = f"text_count * r.output + reasoning_count * r.reasoning + {_AUDIO_OUT}"
_SEARCH = "coalesce(searches * r.search, 0 * r.input)"
_POINTS = {
    # A partial call costs what is known of it.
    "cost_points": f"coalesce({_UNCACHED}, 0) + {_READ} + {_WRITE} + coalesce({_OUTPUT}, 0)"
    f" + r.request + {_SEARCH}",
    "uncached_points": _UNCACHED,
    "cache_read_points": _READ,
    "cache_write_points": _WRITE,
    "output_points": _OUTPUT,
    "input_audio_points": _AUDIO_IN,
    "reasoning_points": "reasoning_count * r.reasoning",
    "output_audio_points": _AUDIO_OUT,
    "saved_points": f"(hit + written) * r.input - ({_READ}) - ({_WRITE})",
    "search_points": _SEARCH,
}


def priced_calls(calls: str) -> str:
    """The SQL that adds the costs to `calls`, a subquery of the ledger's calls in brackets."""
    points = ", ".join(
        f"TRY_CAST({formula} AS DECIMAL(18, 6)) AS {name}" for name, formula in _POINTS.items()
    )
    # The total of a turn or a session is a sum of calls of unknown sizes, so it takes the lowest
    # context tier.
    return f"""
        SELECT {_KEPT}, {points}
        FROM (
            SELECT * REPLACE ({_TIER} AS tier),
                coalesce(cache_read_tokens, 0) AS hit,
                coalesce(cache_write_tokens, 0) AS written,
                coalesce(cache_write_1h_tokens, 0) AS written_1h,
                input_tokens - hit - written AS missed,
                least(coalesce(input_audio_tokens, 0), coalesce(missed, 0)) AS input_audio_count,
                coalesce(reasoning_tokens, 0) AS reasoning_count,
                coalesce(output_audio_tokens, 0) AS output_audio_count,
                CASE WHEN output_tokens IS NOT NULL
                        THEN output_tokens - reasoning_count - output_audio_count
                    WHEN reasoning_count + output_audio_count > 0 THEN 0 END AS text_count,
                epoch_ms(started_at) // {DAY_MS} AS day_number,
                (day_number + {EPOCH_WEEKDAY}) % 7 AS weekday,
                epoch_ms(started_at) % {DAY_MS} // 1000 AS second_of_day,
                CASE WHEN coalesce(input_tokens, output_tokens, searches) IS NULL THEN NULL
                    WHEN grain != 'call' THEN 0 ELSE coalesce(input_tokens, 0) END AS tier_input
            FROM {calls}
        ) AS c
        LEFT JOIN rates AS r ON c.model = r.model AND c.provider IS NOT DISTINCT FROM r.provider
            AND c.tier = r.tier AND c.region IS NOT DISTINCT FROM r.region
            AND day_number >= r.from_day AND day_number < r.until_day
            AND weekday >= r.from_weekday AND weekday < r.until_weekday
            AND second_of_day >= r.from_second AND second_of_day < r.until_second
            AND tier_input > r.above_input AND tier_input <= r.up_to_input
            AND (input_audio_count = 0 OR r.input_audio IS NOT NULL)
            AND (output_audio_count = 0 OR r.output_audio IS NOT NULL)
            AND (coalesce(searches, 0) = 0 OR r.search IS NOT NULL)
    """


def models_with_rates(db: Connection) -> list[_Priced]:
    query = "SELECT DISTINCT model, provider, tier, region FROM rates ORDER BY ALL"
    return db.execute(query).fetchall()


def models_without_rates(db: Connection, condition: str) -> list[_Priced]:
    return db.execute(f"""
        SELECT DISTINCT model, provider, {_TIER}, region
        FROM calls WHERE model IS NOT NULL AND {condition}
        EXCEPT SELECT model, provider, tier, region FROM rates
    """).fetchall()

"""Threads, and the views `tool_uses` and `cache_breaks` that follow from them.

A thread is one agent's calls in order: a session's main agent, or one subagent. Compactions,
background calls, whole turns and calls of unknown input are in none.
"""

# How long a cache outlives its last use, unless it was written for an hour.
IDLE_MINUTES = 5
CAUSES = ("compaction", "model", "idle", "other")
# What `steps_sql` reads of a call.
COLUMNS = """call_id, started_at, session_id, thread_id, turn_id, purpose, grain, model, tools,
    input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens"""


def steps_sql(calls: str) -> str:
    """Each row of `calls` beside its thread's previous and next call.

    `calls` must hold its sessions from their start. A compaction takes its place in the order of
    the thread that it shortens. The thread's latest cache write says how long its cache lasts.
    """
    # Subagents that have no id cannot be told apart, and would seem to break each other's cache.
    return f"""
  SELECT *,
    CASE WHEN in_thread AND next.turn IS NOT DISTINCT FROM turn_id AND tools IS NOT NULL
      AND next.input >= input_tokens + output_tokens
      THEN next.input - input_tokens - output_tokens END AS added_tokens,
    CASE WHEN in_thread AND previous IS NOT NULL AND has_cached
      AND coalesce(cache_read_tokens, cache_write_tokens) IS NOT NULL
      AND 2 * coalesce(cache_read_tokens, 0) < least(previous.input, input_tokens)
      THEN least(previous.input, input_tokens) - coalesce(cache_read_tokens, 0)
    END AS resent_tokens,
    CASE WHEN resent_tokens IS NULL THEN NULL
      WHEN after_compaction THEN 'compaction'
      WHEN model != previous.model THEN 'model'
      WHEN started_at > previous.started_at
        + to_minutes(if(was_cached_1h, 60, {IDLE_MINUTES})) THEN 'idle'
      ELSE 'other' END AS cause
  FROM (
    SELECT * EXCLUDE (own, writes_1h), row_number() OVER in_order AS step,
      lag(own IGNORE NULLS) OVER in_order AS previous, lead(own) OVER in_order AS next,
      lag(writes_1h IGNORE NULLS) OVER in_order AS was_cached_1h,
      coalesce(lag(purpose = 'compaction') OVER in_order, false) AS after_compaction,
      bool_or(in_thread AND greatest(cache_read_tokens, cache_write_tokens) > 0) OVER (
        in_order ROWS UNBOUNDED PRECEDING) AS has_cached
    FROM (
      SELECT *,
        CASE WHEN session_id IS NULL OR grain = 'turn' OR purpose = 'background'
          OR purpose = 'subagent' AND thread_id IS NULL
          OR input_tokens IS NULL AND purpose IS DISTINCT FROM 'compaction' THEN NULL
          ELSE hash(session_id, thread_id) END AS thread,
        thread IS NOT NULL AND purpose IS DISTINCT FROM 'compaction' AS in_thread,
        CASE WHEN in_thread THEN struct_pack(input := input_tokens, output := output_tokens,
          turn := turn_id, model, started_at) END AS own,
        CASE WHEN in_thread AND cache_write_tokens > 0
          THEN 2 * cache_write_1h_tokens >= cache_write_tokens END AS writes_1h
      FROM {calls}
    )
    WINDOW in_order AS (PARTITION BY thread ORDER BY started_at, input_tokens, call_id)
  )"""


def each_tool(tools: str) -> str:
    """Columns that make a row for each of a call's tools: `tool`, its `place` and `parallel`."""
    names = f"""from_json({tools}, '["VARCHAR"]')"""
    return (
        f"unnest({names}) AS tool, generate_subscripts({names}, 1) AS place,\n"
        f"      json_array_length({tools})::BIGINT AS parallel"
    )


def share_of(whole: str) -> str:
    """One tool's equal share of a whole number, in a row of `each_tool`. The shares add up."""
    return f"(({whole}) + parallel - place) // parallel"


_STEPS = steps_sql(f"(SELECT {COLUMNS} FROM calls)")
# Apart from the other views, because only a user's own query needs them.
THREAD_VIEWS = f"""CREATE OR REPLACE VIEW tool_uses AS
  SELECT call_id, tool, {share_of("added_tokens")} AS added_tokens FROM (
    SELECT call_id, added_tokens, {each_tool("tools")}
    FROM ({_STEPS})
  );
CREATE OR REPLACE VIEW cache_breaks AS
  SELECT call_id, resent_tokens, cause FROM ({_STEPS}) WHERE cause IS NOT NULL;
"""

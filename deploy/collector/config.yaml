# An OpenTelemetry Collector on the same machine as the clients and buddyledger: docs/collector.md.
# It takes the usual ports, so run: buddyledger serve --http-port 14318 --grpc-port 14317
receivers:
  # On loopback only: spans and log records can hold prompts, replies and tools' output.
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:4317
        max_recv_msg_size_mib: 64
      http:
        endpoint: 127.0.0.1:4318
        max_request_body_size: 67108864

extensions:
  file_storage:
    directory: ${env:QUEUE_DIR:-${env:HOME}/.buddyledger-collector}
    create_directory: true
    directory_permissions: "0700"
    fsync: true

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 512

  # Keeps what buddyledger reads and nothing else, so that no content reaches the queue on disk.
  # Prompts are under many names, so a list of what to remove would miss some.
  # Add your own keep_attributes and relay_user_attribute beside "team".
  transform/no_content:
    error_mode: propagate
    # One group for each context. In a flat list, a statement about events would make all of them
    # run once for each event, and so never for a span without events.
    trace_statements:
      - &resource
        context: resource
        # What a sidecar forwards has no content, here or in its spans.
        conditions:
          - resource.attributes["service.name"] != "buddyledger"
        statements:
          - >-
            keep_keys(resource.attributes, ["team", "service.name", "service.version", "user.id",
            "user.email", "enduser.id", "userId", "extVersion", "ideType", "workspacePath"])
      - &scope
        context: scope
        statements:
          - keep_keys(scope.attributes, [])
      # Some instrumentations have a call's id and usage only inside the whole response. That may
      # be no JSON, and the error would quote it.
      - context: span
        error_mode: silent
        conditions:
          - span.attributes["output.value"] != nil
          - span.attributes["ai.response.providerMetadata"] != nil
        statements:
          - set(span.cache["text"], span.attributes["output.value"])
          - set(span.cache["output"], ParseJSON(span.cache["text"]))
          - >-
            set(span.cache["kept"]["llm_output"]["id"], span.cache["output"]["llm_output"]["id"])
          - >-
            merge_maps(span.cache, {"kept": span.cache["output"]}, "upsert")
            where IsMap(span.cache["output"]["usage"]) and span.cache["output"]["model"] != nil
          - >-
            keep_keys(span.cache["kept"],
            ["id", "type", "object", "model", "usage", "service_tier", "llm_output"])
          - keep_keys(span.cache["kept"]["llm_output"], ["id"])
          - delete_key(span.attributes, "output.value")
          - >-
            set(span.attributes["output.value"], String(span.cache["kept"]))
            where span.cache["kept"] != nil
          - set(span.cache["more"], ParseJSON(span.attributes["ai.response.providerMetadata"]))
          - delete_key(span.attributes, "ai.response.providerMetadata")
          - >-
            set(span.attributes["ai.response.providerMetadata"],
            String({"anthropic": {"usage": span.cache["more"]["anthropic"]["usage"]}}))
          - >-
            set(span.attributes["ai.response.providerMetadata"],
            String({"openai": {"serviceTier": span.cache["more"]["openai"]["serviceTier"]}}))
            where span.cache["more"]["openai"]["serviceTier"] != nil
      - context: span
        conditions:
          - scope.name != "buddyledger"
        statements:
          # Of these, only that they are there is read.
          - >-
            set(span.attributes["ai.prompt.messages"], "")
            where span.attributes["ai.prompt.messages"] != nil
          - >-
            set(span.attributes["ai.prompt.toolChoice"], "")
            where span.attributes["ai.prompt.toolChoice"] != nil
          - >-
            set(span.attributes["gen_ai.agent.id"], "")
            where span.attributes["gen_ai.request.model"] != nil
            and IsMatch(String(Keys(span.attributes)), "\"gen_ai[.]agent[.]")
          - >-
            keep_keys(span.attributes, ["request.id", "model.id", "agent.name", "first_token_ms",
            "stream.status", "http.status_code", "tool.name", "conversation.id",
            "conversation.request.id", "codebuddy.session_id", "workbuddy.session_id",
            "workbuddy.request_id", "wb.model.credit", "codex.usage.total_tokens",
            "codex.request.reasoning_effort", "codex.turn.token_usage.total_tokens",
            "github.copilot.initiator", "github.copilot.interaction_id", "session.id", "user.id",
            "user.email", "enduser.id", "error.type", "output.value", "openinference.span.kind",
            "traceloop.span.kind", "embedding.model_name",

            "gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.system", "gen_ai.agent.id",
            "gen_ai.agent.name", "gen_ai.conversation.id", "gen_ai.session.id",
            "gen_ai.request.model", "gen_ai.response.model", "gen_ai.response.id",
            "gen_ai.response.time_to_first_chunk", "gen_ai.usage.input_tokens",
            "gen_ai.usage.output_tokens", "gen_ai.usage.prompt_tokens",
            "gen_ai.usage.completion_tokens", "gen_ai.usage.total_tokens",
            "gen_ai.usage.cache_read_tokens", "gen_ai.usage.cache_write_tokens",
            "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
            "gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_write_input_tokens",
            "gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_creation_input_tokens",
            "gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_output_tokens",
            "gen_ai.usage.reasoning_tokens", "gen_ai.usage.audio.input_tokens",
            "gen_ai.usage.audio.output_tokens",

            "openai.request.service_tier", "openai.response.service_tier",
            "gen_ai.openai.request.service_tier", "gen_ai.openai.response.service_tier",
            "buddyledger.tier", "buddyledger.region", "buddyledger.searches",

            "llm.provider", "llm.system", "llm.model_name", "llm.request.type",
            "llm.request.model_name", "llm.response.model_name", "llm.usage.prompt_tokens",
            "llm.usage.completion_tokens", "llm.usage.total_tokens", "llm.token_count.prompt",
            "llm.token_count.completion", "llm.token_count.total",
            "llm.token_count.prompt_details.cache_read",
            "llm.token_count.prompt_details.cache_write", "llm.token_count.prompt_details.audio",
            "llm.token_count.completion_details.reasoning",
            "llm.token_count.completion_details.audio",

            "ai.operationId", "ai.model.id", "ai.model.provider", "ai.prompt.messages",
            "ai.prompt.toolChoice", "ai.request.headers.x-parent-session-id", "ai.response.model",
            "ai.response.msToFirstChunk", "ai.response.providerMetadata", "ai.usage.tokens",
            "ai.usage.inputTokens", "ai.usage.outputTokens", "ai.usage.promptTokens",
            "ai.usage.completionTokens", "ai.usage.totalTokens", "ai.usage.cachedInputTokens",
            "ai.usage.reasoningTokens", "ai.usage.inputTokenDetails.cacheReadTokens",
            "ai.usage.inputTokenDetails.cacheWriteTokens",
            "ai.usage.outputTokenDetails.reasoningTokens"])
          - set(span.status.message, "")
          - set(span.links, nil)
      - context: spanevent
        statements:
          # Some libraries name an event by its message.
          - set(spanevent.name, "") where not IsMatch(spanevent.name, "^[\\w.]+$")
          - >-
            keep_keys(spanevent.attributes, ["attempt", "duration_ms", "ttft_ms", "error_code",
            "codebuddy.request.id", "codebuddy.stage.modelRequestId", "codebuddy.stage.model",
            "codebuddy.stage.inputTokens", "codebuddy.stage.outputTokens",
            "codebuddy.stage.totalTokens", "codebuddy.stage.cacheReadTokens",
            "codebuddy.stage.cacheWriteTokens", "codebuddy.stage.credit"])
    log_statements:
      - *resource
      - *scope
      - context: log
        statements:
          - >-
            keep_keys(log.attributes, ["team", "user.email", "event.name", "event.kind",
            "event.timestamp", "event.sequence", "session.id", "conversation.id", "prompt.id",
            "prompt_id", "request_id", "response_id", "model", "model_reasoning_effort", "speed",
            "service_tier", "originator", "endpoint", "query_source", "role", "agent_id",
            "agent.name", "subagent_id", "subagent_name", "duration_ms", "ttft_ms",
            "request_status", "error.type", "error.message", "input_tokens", "output_tokens",
            "cache_read_tokens", "cache_creation_tokens", "cache_creation_5m_tokens",
            "cache_creation_1h_tokens", "input_token_count", "output_token_count",
            "cached_token_count", "cached_content_token_count", "cache_write_token_count",
            "reasoning_token_count", "thoughts_token_count", "tool_token_count",
            "total_token_count"])
          # That it is there marks a failure. Its text may quote a prompt.
          - set(log.attributes["error.message"], "") where log.attributes["error.message"] != nil
          - set(log.body, "") where not IsMatch(log.body, "^claude_code[.]\\w+$")

  # Without TRACES_ENDPOINT there is no other back end, and nothing goes further this way.
  filter/elsewhere:
    trace_conditions:
      - context: resource
        conditions:
          - '"${env:TRACES_ENDPOINT:-}" == ""'
          # A sidecar's records are for a hub.
          - resource.attributes["service.name"] == "buddyledger"
  # The other back end is not told who works in which folder.
  transform/elsewhere:
    error_mode: propagate
    trace_statements:
      - keep_keys(resource.attributes, ["team", "service.name", "service.version"])
      - delete_matching_keys(span.attributes, "^(end)?user[.]|^output[.]value$")

exporters:
  # Never sample or filter on the way here: a missing record is a missing call.
  otlp_http/buddyledger:
    endpoint: http://127.0.0.1:14318
    sending_queue:
      storage: file_storage
      queue_size: 1000000
    retry_on_failure:
      initial_interval: 1s
      # Without end. A repeated record still counts once.
      max_elapsed_time: 0s
  otlp_http/traces:
    # The default is never used, but an exporter must have an address.
    endpoint: ${env:TRACES_ENDPOINT:-http://127.0.0.1:14318}
  nop:

service:
  extensions: [file_storage]
  pipelines:
    traces/buddyledger:
      receivers: [otlp]
      processors: [memory_limiter, transform/no_content]
      exporters: [otlp_http/buddyledger]
    traces/elsewhere:
      receivers: [otlp]
      processors: [memory_limiter, filter/elsewhere, transform/no_content, transform/elsewhere]
      exporters: [otlp_http/traces]
    logs:
      receivers: [otlp]
      processors: [memory_limiter, transform/no_content]
      exporters: [otlp_http/buddyledger]
    # Without this pipeline, clients that send metrics would print errors.
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [nop]

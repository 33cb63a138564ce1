# For otelcol-contrib 0.146 or later, on the same machine as the clients and buddyledger.
# The Collector takes the usual ports, so run: buddyledger serve --http-port 14318 --grpc-port 14317
receivers:
  # On loopback only: spans and log records can hold prompts, replies and tools' output.
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:4317
      http:
        endpoint: 127.0.0.1:4318

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 512
  # What leaves the machine keeps only these attributes. Prompts are under many names, and also
  # in events, so a list of what to remove would miss some.
  transform/no_content:
    error_mode: propagate
    # One group for each context. In a flat list, a statement about events would make all of them
    # run once for each event, and so never for a span without events.
    trace_statements:
      - context: resource
        statements:
          - keep_keys(resource.attributes, ["service.name", "service.version", "team"])
      - context: span
        statements:
          - >-
            keep_keys(span.attributes, ["request.id", "model.id", "agent.name",
            "codebuddy.session_id", "first_token_ms", "stream.status", "http.status_code",
            "tool.name", "gen_ai.operation.name", "gen_ai.request.model", "gen_ai.response.model",
            "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"])
          - set(span.status.message, "")
      - context: spanevent
        statements:
          - keep_keys(spanevent.attributes, ["attempt", "duration_ms", "ttft_ms", "error_code"])
    # All that buddyledger reads of a log record. Add your own keep_attributes beside "team".
    log_statements:
      - context: resource
        statements:
          - >-
            keep_keys(resource.attributes, ["service.name", "service.version", "user.id",
            "enduser.id", "team"])
      - context: log
        statements:
          - >-
            keep_keys(log.attributes, ["event.name", "event.kind", "event.timestamp",
            "event.sequence", "session.id", "conversation.id", "prompt.id", "prompt_id",
            "request_id", "response_id", "model", "model_reasoning_effort", "originator",
            "endpoint", "query_source", "role", "agent_id", "agent.name", "subagent_id",
            "subagent_name", "duration_ms", "ttft_ms", "request_status", "error.type",
            "error.message", "input_tokens", "output_tokens", "cache_read_tokens",
            "cache_creation_tokens", "cache_creation_5m_tokens", "cache_creation_1h_tokens",
            "input_token_count", "output_token_count", "cached_token_count",
            "cached_content_token_count", "cache_write_token_count", "reasoning_token_count",
            "thoughts_token_count", "tool_token_count", "total_token_count"])
          # That it is there marks a failure. Its text may quote a prompt.
          - set(log.attributes["error.message"], "") where log.attributes["error.message"] != nil
          - set(log.body, "")

exporters:
  # Never sample or filter on the way here: a missing record is a missing call.
  otlp_http/buddyledger:
    endpoint: http://127.0.0.1:14318
    retry_on_failure:
      # Without end. A repeated record still counts once.
      max_elapsed_time: 0s
  otlp_http/traces:
    endpoint: ${env:TRACES_ENDPOINT}
  nop:

service:
  pipelines:
    traces/buddyledger:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/buddyledger]
    traces/elsewhere:
      receivers: [otlp]
      processors: [memory_limiter, transform/no_content]
      exporters: [otlp_http/traces]
    # To send the logs to a back end of yours too, add its exporter here.
    logs:
      receivers: [otlp]
      processors: [memory_limiter, transform/no_content]
      exporters: [otlp_http/buddyledger]
    # Without this pipeline, clients that send metrics would print errors.
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [nop]

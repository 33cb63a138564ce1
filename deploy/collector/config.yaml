# For otelcol-contrib 0.146 or later, on the same machine as CodeBuddy and buddyledger.
# The Collector takes the usual ports, so run: buddyledger serve --http-port 14318 --grpc-port 14317
receivers:
  # On loopback only: in agentlens mode the spans hold prompts and replies.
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

exporters:
  # Never sample or filter on the way here: a missing span is a missing call.
  otlp_http/buddyledger:
    endpoint: http://127.0.0.1:14318
    retry_on_failure:
      # Without end. A repeated span still counts once.
      max_elapsed_time: 0s
  otlp_http/traces:
    endpoint: ${env:TRACES_ENDPOINT}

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

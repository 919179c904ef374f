# Prometheus alert rules for a server that runs with -metricsListenAddr. Add this file to `rule_files`.
groups:
  - name: mcp-server
    rules:
      - alert: McpMetricsAbsent
        expr: absent(mcp_tool_calls_total)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No MCP server has been scraped for 5 minutes.

      # JSON-RPC errors that are the server's own fault: -32603 is a panic, and -31503 overload.
      - alert: McpServerErrors
        expr: |
          sum by (job) (rate(mcp_server_operation_duration_seconds_count{error_type=~"-32603|-31503"}[5m]))
            / sum by (job) (rate(mcp_server_operation_duration_seconds_count[5m])) > 0.01
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Over 1% of the requests to {{ $labels.job }} meet a panic or overload.

      # Models often guess a name wrong, so some tool errors are normal.
      - alert: McpToolFailing
        expr: |
          sum by (job, tool_name) (rate(mcp_tool_errors_total[10m]))
            / sum by (job, tool_name) (rate(mcp_tool_calls_total[10m])) > 0.5
          and sum by (job, tool_name) (increase(mcp_tool_calls_total[10m])) >= 10
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Most calls of {{ $labels.tool_name }} fail.

      - alert: McpToolSlow
        expr: histogram_quantile(0.95, sum by (job, tool_name, le) (rate(mcp_tool_latency_seconds_bucket[10m]))) > 10
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: One call of {{ $labels.tool_name }} in twenty takes over 10 seconds.

      - alert: McpLedgerWritesFailing
        expr: increase(mcp_protocol_ledger_write_failures_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write the lane ledger, so its report will show a gap."

      # The gauge counts changes of the UTC date, so it takes 31 to hold 30 whole days.
      - alert: McpLegacyLaneSilent
        expr: min by (job) (mcp_protocol_legacy_days_since_last_operation) > 30
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.job }} has had no legacy operation for 30 days. See whether `lanes report` says safe_to_remove."

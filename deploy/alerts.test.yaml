# Run with: promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: the server goes away
    interval: 1m
    input_series:
      - { series: 'mcp_tool_calls_total{job="mcp", tool_name="a"}', values: 0x10 stale }
    alert_rule_test:
      - { alertname: McpMetricsAbsent, eval_time: 10m, exp_alerts: [] }
      - alertname: McpMetricsAbsent
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: No MCP server has been scraped for 5 minutes. }

  - name: tool errors all along, and then panics
    interval: 1m
    input_series:
      - { series: 'mcp_server_operation_duration_seconds_count{job="mcp"}', values: 0+100x60 }
      - { series: 'mcp_server_operation_duration_seconds_count{job="mcp", error_type="tool_error"}', values: 0+50x60 }
      - { series: 'mcp_server_operation_duration_seconds_count{job="mcp", error_type="-32603"}', values: 0x30 5+5x29 }
    alert_rule_test:
      - { alertname: McpServerErrors, eval_time: 30m, exp_alerts: [] }
      - alertname: McpServerErrors
        eval_time: 50m
        exp_alerts:
          - exp_labels: { job: mcp, severity: critical }
            exp_annotations: { summary: Over 1% of the requests to mcp meet a panic or overload. }

  - name: a busy tool starts to fail, beside a rare one that always does
    interval: 1m
    input_series:
      - { series: 'mcp_tool_calls_total{job="mcp", tool_name="busy"}', values: 0+10x60 }
      - { series: 'mcp_tool_errors_total{job="mcp", tool_name="busy"}', values: 0+2x30 69+9x29 }
      - { series: 'mcp_tool_calls_total{job="mcp", tool_name="rare"}', values: 0+0.5x60 }
      - { series: 'mcp_tool_errors_total{job="mcp", tool_name="rare"}', values: 0+0.5x60 }
    alert_rule_test:
      - { alertname: McpToolFailing, eval_time: 30m, exp_alerts: [] }
      - alertname: McpToolFailing
        eval_time: 55m
        exp_alerts:
          - exp_labels: { job: mcp, tool_name: busy, severity: warning }
            exp_annotations: { summary: Most calls of busy fail. }

  - name: a tool slows down
    interval: 1m
    input_series:
      - { series: 'mcp_tool_latency_seconds_bucket{job="mcp", tool_name="a", le="10"}', values: 0+10x30 305+5x29 }
      - { series: 'mcp_tool_latency_seconds_bucket{job="mcp", tool_name="a", le="30"}', values: 0+10x60 }
      - { series: 'mcp_tool_latency_seconds_bucket{job="mcp", tool_name="a", le="+Inf"}', values: 0+10x60 }
    alert_rule_test:
      - { alertname: McpToolSlow, eval_time: 30m, exp_alerts: [] }
      - alertname: McpToolSlow
        eval_time: 55m
        exp_alerts:
          - exp_labels: { job: mcp, tool_name: a, severity: warning }
            exp_annotations: { summary: One call of a in twenty takes over 10 seconds. }

  - name: the ledger's disk fills
    interval: 1m
    input_series:
      - { series: 'mcp_protocol_ledger_write_failures_total{job="mcp", instance="one"}', values: 0x10 120+120x5 }
    alert_rule_test:
      - { alertname: McpLedgerWritesFailing, eval_time: 10m, exp_alerts: [] }
      - alertname: McpLedgerWritesFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: { job: mcp, instance: one, severity: warning }
            exp_annotations: { summary: "one cannot write the lane ledger, so its report will show a gap." }

  - name: the last replica with legacy use reaches 30 silent days
    interval: 1m
    input_series:
      - { series: 'mcp_protocol_legacy_days_since_last_operation{job="mcp", instance="one"}', values: 45x60 }
      - { series: 'mcp_protocol_legacy_days_since_last_operation{job="mcp", instance="two"}', values: 30x30 31x29 }
    alert_rule_test:
      - { alertname: McpLegacyLaneSilent, eval_time: 30m, exp_alerts: [] }
      - alertname: McpLegacyLaneSilent
        eval_time: 50m
        exp_alerts:
          - exp_labels: { job: mcp, severity: info }
            exp_annotations:
              summary: mcp has had no legacy operation for 30 days. See whether `lanes report` says safe_to_remove.

apiVersion: v2
name: helm-tools
description: An MCP server that tells an agent the truth about a Helm chart
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords:
  - mcp
  - helm

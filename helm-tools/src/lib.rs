//! An MCP server that tells an agent the truth about a Helm chart, with no Helm installed.

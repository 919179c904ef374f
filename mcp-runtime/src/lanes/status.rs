//! The tool that gives an agent the report.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Lanes, LedgerError};
use crate::{ErrorType, Json, Tool};

pub(super) const STATUS_TOOL: &str = "migrationStatus";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Arguments {
    /// Whole UTC days to look at, today included. The default is the server's window.
    #[schemars(range(min = 1, max = 90))]
    window_days: Option<u32>,
}

impl Lanes {
    /// `None` without a ledger.
    pub(crate) fn status_tool(&self) -> Option<Tool> {
        let lanes = self.has_ledger().then(|| self.clone())?;
        let description = "Says whether this server's legacy MCP protocol (2025-11-25 and earlier) \
            can be switched off: operations and clients on each lane, active days, thresholds, \
            gaps and a recommendation.";
        let run = move |_, arguments: Arguments| {
            let lanes = lanes.clone();
            async move { lanes.report(arguments.window_days).await.map(Json) }
        };
        Some(
            Tool::new(STATUS_TOOL, description, run)
                .read_only(true)
                .open_world(false),
        )
    }
}

#[diagnostic::do_not_recommend]
impl ErrorType for LedgerError {
    fn error_type(&self) -> &'static str {
        match self {
            Self::Window => "invalid_arguments",
            Self::NoLedger | Self::NoGap(_) | Self::Unavailable(_) => "ledger_unavailable",
        }
    }
}

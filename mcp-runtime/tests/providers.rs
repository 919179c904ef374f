//! An application's own subscriber and providers, and two servers in one process.
//!
//! This sets the process's subscriber, so it has a binary to itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use mcp_runtime::telemetry::{TelemetryOptions, record_error};
use mcp_runtime::{Server, ServerBuilder, TestClient, Tool, ToolResult, handlers, mcp_tool};
use opentelemetry::KeyValue;
use opentelemetry_sdk::logs::{InMemoryLogExporter, SdkLoggerProvider};
use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider};
use serde_json::json;
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, SubscriberExt};

/// Makes a span and a log record of its own, on the blocking pool.
#[mcp_tool]
fn work() -> bool {
    let span = tracing::info_span!("inner").entered();
    record_error(&span, "partial", "see https://me:secret@example.com");
    tracing::info!("working");
    true
}

struct CountEvents(Arc<AtomicUsize>);

impl<S: tracing::Subscriber> Layer<S> for CountEvents {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        self.0.fetch_add(
            (event.metadata().target() == module_path!()).into(),
            Ordering::Relaxed,
        );
    }
}

struct Backend {
    spans: InMemorySpanExporter,
    logs: InMemoryLogExporter,
    metrics: InMemoryMetricExporter,
    meters: SdkMeterProvider,
}

impl Backend {
    fn attach(server: ServerBuilder) -> (Self, ServerBuilder) {
        let (spans, logs, metrics): (
            InMemorySpanExporter,
            InMemoryLogExporter,
            InMemoryMetricExporter,
        ) = Default::default();
        let meters = SdkMeterProvider::builder()
            .with_periodic_exporter(metrics.clone())
            .build();
        let options = TelemetryOptions::default()
            .tracer_provider(
                &SdkTracerProvider::builder()
                    .with_simple_exporter(spans.clone())
                    .build(),
            )
            .logger_provider(
                &SdkLoggerProvider::builder()
                    .with_simple_exporter(logs.clone())
                    .build(),
            )
            .meter_provider(&meters);
        (
            Self {
                spans,
                logs,
                metrics,
                meters,
            },
            server.telemetry(options),
        )
    }

    /// Each span's name, with its `error.type` if it has one.
    fn spans(&self) -> anyhow::Result<Vec<String>> {
        let spans = self.spans.get_finished_spans()?.into_iter().map(|span| {
            let label = span
                .attributes
                .iter()
                .find(|KeyValue { key, .. }| key.as_str() == "error.type");
            label.map_or(span.name.to_string(), |label| {
                format!("{} ({})", span.name, label.value)
            })
        });
        Ok(spans.collect())
    }

    fn metrics(&self) -> anyhow::Result<String> {
        self.meters.force_flush()?;
        Ok(format!("{:?}", self.metrics.get_finished_metrics()?))
    }
}

#[tokio::test]
async fn each_server_reports_to_its_own_providers() -> anyhow::Result<()> {
    let events = Arc::new(AtomicUsize::new(0));
    let subscriber = tracing_subscriber::registry().with(CountEvents(Arc::clone(&events)));
    tracing::subscriber::set_global_default(subscriber.with(mcp_runtime::telemetry::layer()))?;

    let object = || json!({"type": "object"});
    let stall = Tool::with_schema("stall", "Never ends.", object(), |_, _| {
        std::future::pending::<bool>()
    });
    let refuse = Tool::with_schema("refuse", "Fails.", object(), async |_, _| {
        ToolResult::error("no")
    });
    let (first, one) = Backend::attach(Server::builder("one", "1").mount(handlers!()));
    let (second, two) = Backend::attach(
        Server::builder("two", "1")
            .tool(stall.timeout(Duration::from_millis(1)))
            .tool(refuse),
    );
    let (one, two, silent) = (
        one.build()?,
        two.build()?,
        Server::builder("silent", "1").mount(handlers!()).build()?,
    );
    for (server, tool) in [
        (&one, "work"),
        (&two, "stall"),
        (&two, "refuse"),
        (&silent, "work"),
    ] {
        TestClient::new(server).call(tool, json!({})).await?;
    }

    assert_eq!(
        first.spans()?,
        ["inner (partial)", "tool.work", "tools/call work"]
    );
    let expected = [
        "tool.stall (timeout)",
        "tools/call stall (tool_error)",
        "tool.refuse (tool_error)",
        "tools/call refuse (tool_error)",
    ];
    assert_eq!(second.spans()?, expected);
    let spans = first.spans.get_finished_spans()?;
    assert!(
        spans
            .windows(2)
            .all(|pair| pair[0].parent_span_id == pair[1].span_context.span_id())
    );
    assert!(!format!("{spans:?}").contains("secret"));

    let logs = first.logs.get_emitted_logs()?;
    let in_spans: Vec<_> = logs
        .iter()
        .filter_map(|log| Some(log.record.trace_context()?.span_id))
        .collect();
    assert_eq!(
        in_spans,
        [
            spans[0].span_context.span_id(),
            spans[1].span_context.span_id()
        ]
    );
    assert_eq!(
        (
            logs.len(),
            second.logs.get_emitted_logs()?.len(),
            events.load(Ordering::Relaxed)
        ),
        (2, 2, 2)
    );

    let (first, second) = (first.metrics()?, second.metrics()?);
    assert!(first.contains("\"work\"") && !first.contains("\"stall\""));
    assert!(second.contains("\"timeout\"") && !second.contains("\"work\""));
    Ok(())
}

//! Exported spans, points and log records, flattened for assertions. Attributes are JSON objects.

use axum::http::HeaderMap;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::{Metric, NumberDataPoint, number_data_point};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use serde_json::Value;

/// All that a collector has got.
#[derive(Clone, Debug, Default)]
pub struct Received {
    /// In the order in which they ended.
    pub spans: Vec<Span>,
    /// Of every export, oldest first.
    pub points: Vec<Point>,
    /// In order only within one module.
    pub logs: Vec<Log>,
    /// The attributes of each export's resource.
    pub resources: Vec<Value>,
    /// The path and headers of each export.
    pub exports: Vec<(String, HeaderMap)>,
}

/// A span. Ids are hexadecimal.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the fields are OTLP's")]
pub struct Span {
    pub name: String,
    pub trace_id: String,
    pub trace_state: String,
    pub id: String,
    /// Empty for a root.
    pub parent_id: String,
    /// `server`, `client` or `internal`.
    pub kind: String,
    pub attributes: Value,
    /// The status's description, if the status is an error.
    pub error: Option<String>,
    /// The ids of the linked spans.
    pub links: Vec<String>,
    /// Names and attributes.
    pub events: Vec<(String, Value)>,
}

/// One point of a metric.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the fields are OTLP's")]
pub struct Point {
    pub metric: String,
    pub unit: String,
    /// `gauge`, `sum`, `histogram` or `exponential`.
    pub kind: &'static str,
    pub is_delta: bool,
    pub attributes: Value,
    /// For a histogram, its count.
    pub value: f64,
    pub bounds: Vec<f64>,
}

/// A log record.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the fields are OTLP's")]
pub struct Log {
    pub severity: String,
    pub body: Value,
    pub attributes: Value,
    pub trace_id: String,
    pub span_id: String,
}

impl Received {
    /// The spans of a name.
    pub fn spans_named(&self, name: &str) -> Vec<&Span> {
        self.spans.iter().filter(|span| span.name == name).collect()
    }

    /// The one span of a name.
    pub fn span(&self, name: &str) -> &Span {
        match self.spans_named(name)[..] {
            [only] => only,
            ref found => panic!("{} spans are named {name}: {:#?}", found.len(), self.spans),
        }
    }

    /// A span's parent, which must have arrived.
    pub fn parent(&self, child: &Span) -> &Span {
        let parent = self
            .spans
            .iter()
            .find(|span| span.id == child.parent_id && span.trace_id == child.trace_id);
        parent.unwrap_or_else(|| panic!("no parent of {child:#?}"))
    }

    /// The names of a span and its descendants, one a line, indented by depth.
    pub fn tree(&self, root: &Span) -> String {
        let children = self
            .spans
            .iter()
            .filter(|span| span.parent_id == root.id && span.trace_id == root.trace_id);
        let below = children.map(|child| format!("\n{}", self.tree(child)).replace('\n', "\n  "));
        root.name.clone() + &below.collect::<String>()
    }

    /// The points of a metric.
    pub fn points_of(&self, metric: &str) -> Vec<&Point> {
        self.points
            .iter()
            .filter(|point| point.metric == metric)
            .collect()
    }

    /// The latest point of a metric with exactly these attributes.
    pub fn point(&self, metric: &str, attributes: &Value) -> &Point {
        let points = self.points_of(metric);
        let found = points.iter().rfind(|point| point.attributes == *attributes);
        found.unwrap_or_else(|| panic!("no {metric} with {attributes} in {points:#?}"))
    }

    fn add_resource(&mut self, resource: Option<Resource>) {
        self.resources
            .push(object(&resource.unwrap_or_default().attributes));
    }

    pub(super) fn add_spans(&mut self, export: ExportTraceServiceRequest) {
        for group in export.resource_spans {
            self.add_resource(group.resource);
            let spans = group.scope_spans.into_iter().flat_map(|scope| scope.spans);
            self.spans.extend(spans.map(|span| {
                Span {
                    kind: format!("{:?}", span.kind()).to_lowercase(),
                    name: span.name,
                    trace_id: hex(&span.trace_id),
                    trace_state: span.trace_state,
                    id: hex(&span.span_id),
                    parent_id: hex(&span.parent_span_id),
                    attributes: object(&span.attributes),
                    error: span
                        .status
                        .filter(|status| status.code() == StatusCode::Error)
                        .map(|status| status.message),
                    links: span.links.iter().map(|link| hex(&link.span_id)).collect(),
                    events: span
                        .events
                        .into_iter()
                        .map(|event| (event.name, object(&event.attributes)))
                        .collect(),
                }
            }));
        }
    }

    pub(super) fn add_points(&mut self, export: ExportMetricsServiceRequest) {
        for group in export.resource_metrics {
            self.add_resource(group.resource);
            let metrics = group.scope_metrics.iter().flat_map(|scope| &scope.metrics);
            self.points.extend(metrics.flat_map(points));
        }
    }

    pub(super) fn add_logs(&mut self, export: ExportLogsServiceRequest) {
        for group in export.resource_logs {
            self.add_resource(group.resource);
            let records = group
                .scope_logs
                .into_iter()
                .flat_map(|scope| scope.log_records);
            self.logs.extend(records.map(|record| Log {
                severity: record.severity_text,
                body: json(record.body.as_ref()),
                attributes: object(&record.attributes),
                trace_id: hex(&record.trace_id),
                span_id: hex(&record.span_id),
            }));
        }
    }
}

fn points(metric: &Metric) -> Vec<Point> {
    const DELTA: i32 = 1;
    let point = |kind, temporality, attributes: &[KeyValue], value, bounds: &[f64]| Point {
        metric: metric.name.clone(),
        unit: metric.unit.clone(),
        kind,
        is_delta: temporality == DELTA,
        attributes: object(attributes),
        value,
        bounds: bounds.to_vec(),
    };
    let numbers = |kind, temporality, all: &[NumberDataPoint]| {
        let value = |one: &NumberDataPoint| match one.value.expect("a value") {
            number_data_point::Value::AsDouble(value) => value,
            number_data_point::Value::AsInt(value) => value as f64,
        };
        all.iter()
            .map(|one| point(kind, temporality, &one.attributes, value(one), &[]))
            .collect()
    };
    match metric.data.as_ref().expect("data") {
        Data::Gauge(gauge) => numbers("gauge", 0, &gauge.data_points),
        Data::Sum(sum) => numbers("sum", sum.aggregation_temporality, &sum.data_points),
        Data::Histogram(all) => (all.data_points.iter())
            .map(|one| {
                point(
                    "histogram",
                    all.aggregation_temporality,
                    &one.attributes,
                    one.count as f64,
                    &one.explicit_bounds,
                )
            })
            .collect(),
        Data::ExponentialHistogram(all) => (all.data_points.iter())
            .map(|one| {
                point(
                    "exponential",
                    all.aggregation_temporality,
                    &one.attributes,
                    one.count as f64,
                    &[],
                )
            })
            .collect(),
        Data::Summary(_) => panic!("{} is a summary", metric.name),
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A key that comes twice gives a list, which no assertion expects.
fn object(attributes: &[KeyValue]) -> Value {
    let mut object = serde_json::Map::new();
    for attribute in attributes {
        let value = json(attribute.value.as_ref());
        let value = object
            .remove(&attribute.key)
            .map_or(value.clone(), |first| vec![first, value].into());
        object.insert(attribute.key.clone(), value);
    }
    object.into()
}

fn json(value: Option<&AnyValue>) -> Value {
    match value.and_then(|value| value.value.clone()) {
        Some(Any::StringValue(text)) => text.into(),
        Some(Any::BoolValue(flag)) => flag.into(),
        Some(Any::IntValue(number)) => number.into(),
        Some(Any::DoubleValue(number)) => number.into(),
        other => format!("{other:?}").into(),
    }
}

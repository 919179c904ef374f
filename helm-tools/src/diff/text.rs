//! A review as lines of text, with colours.

use clap::builder::styling::{AnsiColor, Style};
use helm_inspect::{Change, ChangeKind, Concern, Review};
use serde_json::Value;

use crate::text::one_line;

const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const GREEN: Style = AnsiColor::Green.on_default();

pub(super) fn place(concern: &Concern) -> String {
    let namespace = if concern.namespace.is_empty() {
        String::new()
    } else {
        format!(" in {}", concern.namespace)
    };
    format!("{}{namespace} {}", concern.resource, concern.field)
        .trim_end()
        .to_owned()
}

pub(super) fn warnings(review: &Review) -> Vec<String> {
    // A lost key is among the risks already.
    let keys = review
        .unknown_keys
        .iter()
        .filter(|key| review.risks.iter().all(|risk| risk.path != key.path));
    keys.map(ToString::to_string)
        .chain(review.warnings.iter().cloned())
        .collect()
}

/// The lines of some changes in the manner of a diff: each starts with `+`, `-` or a space.
pub(super) fn changes(changes: &[Change]) -> Vec<String> {
    let mut lines = Vec::new();
    for change in changes {
        let mut subject = change.name.clone();
        subject.extend((!change.namespace.is_empty()).then(|| format!(" in {}", change.namespace)));
        subject.extend((!change.field.is_empty()).then(|| format!(" {}", change.field)));
        let text = |value: &Value| {
            value
                .as_str()
                .filter(|text| !text.is_empty() || change.line.is_some())
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let [from, to] = [&change.from, &change.to].map(|side| side.as_ref().map(text));
        if let Some(line) = change.line {
            lines.push(format!("  {subject}, line {line}:"));
            for (mark, side) in [('-', from), ('+', to)] {
                lines.extend(
                    side.unwrap_or_default()
                        .lines()
                        .map(|line| format!("{mark}     {line}")),
                );
            }
            continue;
        }
        let mark = match change.change {
            ChangeKind::Added => '+',
            ChangeKind::Removed => '-',
            ChangeKind::Changed => ' ',
        };
        lines.push(match (from, to) {
            (Some(from), Some(to)) => format!("{mark} {subject}: {from} -> {to}"),
            (Some(from), None) if mark == ' ' => format!("{mark} {subject}: drops {from}"),
            (None, Some(to)) if mark == ' ' => format!("{mark} {subject}: adds {to}"),
            (Some(only), None) | (None, Some(only)) => format!("{mark} {subject}: {only}"),
            (None, None) => format!("{mark} {subject}"),
        });
    }
    lines.iter().map(|line| one_line(line)).collect()
}

pub(super) fn report(title: &str, review: &Review) -> String {
    let mut out = String::new();
    let mut line =
        |style: Style, text: &str| out.push_str(&format!("{style}{}{style:#}\n", one_line(text)));
    let plain = Style::new();
    line(BOLD, title);
    line(
        if review.blockers.is_empty() {
            GREEN
        } else {
            RED
        },
        &super::verdict(review),
    );
    for (label, style, concerns) in [
        ("blocker", RED, &review.blockers),
        ("risk", YELLOW, &review.risks),
    ] {
        for concern in concerns {
            line(plain, "");
            line(style.bold(), &format!("{label}: {}", place(concern)));
            concern
                .why
                .lines()
                .filter(|why| !why.trim().is_empty())
                .for_each(|why| line(plain, &format!("  {why}")));
            line(plain, &format!("  fix: {}", concern.fix));
        }
    }
    let mut section = |heading: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            line(plain, "");
            line(BOLD, heading);
        }
        for text in lines {
            line(
                match text.chars().next() {
                    Some('+') => GREEN,
                    Some('-') => RED,
                    _ => plain,
                },
                &text,
            );
        }
    };
    let indented = |text: &str| format!("  {text}");
    section(
        "restarts",
        review.restarts.iter().map(|name| indented(name)).collect(),
    );
    section(
        "warnings",
        warnings(review)
            .iter()
            .map(|warning| indented(warning))
            .collect(),
    );
    for area in review.changes.chunk_by(|a, b| a.area == b.area) {
        section(&area[0].area.name(), changes(area));
    }
    for note in &review.release_notes {
        section(
            &format!("notes for {}, from {}", note.version, note.source),
            note.text.lines().map(indented).collect(),
        );
    }
    if let Some(omitted) = super::omitted(review) {
        line(plain, "");
        line(plain, &omitted);
    }
    out
}

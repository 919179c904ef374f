//! A review as a comment on a pull request.
//!
//! All that a chart or its values wrote stands in code, where it makes no markup, link or mention.

use helm_inspect::Review;

use super::text;
use crate::text::one_line;

/// More backticks than any run of them in `text`.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn code(text: &str) -> String {
    let fence = fence(text, 1);
    format!("{fence} {} {fence}", one_line(text))
}

fn folded(heading: &str, language: &str, lines: &[String]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let body = lines
        .iter()
        .map(|line| one_line(line))
        .collect::<Vec<_>>()
        .join("\n");
    let fence = fence(&body, 3);
    format!(
        "\n<details><summary>{heading}</summary>\n\n{fence}{language}\n{body}\n{fence}\n\n</details>\n"
    )
}

pub(super) fn report(title: &str, review: &Review) -> String {
    let mut out = format!("## {}\n\n**{}**\n", code(title), super::verdict(review));
    for (heading, concerns) in [("Blockers", &review.blockers), ("Risks", &review.risks)] {
        out.extend((!concerns.is_empty()).then(|| format!("\n### {heading}\n\n")));
        for concern in concerns {
            out += &format!(
                "- {}\n  - Why: {}\n  - Fix: {}\n",
                code(&text::place(concern)),
                code(&concern.why),
                code(&concern.fix)
            );
        }
    }
    if !review.restarts.is_empty() {
        let names: Vec<_> = review.restarts.iter().map(|name| code(name)).collect();
        out += &format!("\n### Restarts\n\n{}\n", names.join(", "));
    }
    out += &folded("warnings", "text", &text::warnings(review));
    for changes in review.changes.chunk_by(|a, b| a.area == b.area) {
        let area = changes[0].area;
        out += &folded(
            &format!("{} ({})", area.name(), review.counts[&area]),
            "diff",
            &text::changes(changes),
        );
    }
    let notes = review.release_notes.iter().flat_map(|note| {
        [format!("== {}, from {}", note.version, note.source)]
            .into_iter()
            .chain(note.text.lines().map(str::to_owned))
    });
    out += &folded("the authors' notes", "text", &notes.collect::<Vec<_>>());
    out.extend(super::omitted(review).map(|omitted| format!("\n{omitted}\n")));
    out
}

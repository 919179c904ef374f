//! Replays the cases under tests/cases, whose results were recorded from Helm.

#![cfg(test)]

mod calls;
mod file;
mod limits;
mod random;

use std::collections::BTreeSet;

use workspace_tests::renderer::Renderer;

/// Only the fact of a failure is compared: the wording of errors is our own.
fn replay(renderer: Renderer) {
    let mut faults = Vec::new();
    for file in file::load() {
        for case in &file.cases {
            let show = |result: &Result<String, String>| {
                result
                    .clone()
                    .unwrap_or_else(|error| format!("an error: {error}"))
            };
            let fault = match (&case.expected, case.run(renderer)) {
                (None, _) => "is not recorded; see tests/cases/README.md".to_owned(),
                (Some(expected), actual) if expected.as_ref().ok() == actual.as_ref().ok() => {
                    continue;
                }
                (Some(expected), actual) => format!(
                    "--- recorded\n{}\n--- actual\n{}",
                    show(expected),
                    show(&actual)
                ),
            };
            faults.push(format!("{}: {}\n{fault}", file.path.display(), case.input));
        }
    }
    assert!(
        faults.is_empty(),
        "{}\n\n{} cases differ",
        faults.join("\n\n"),
        faults.len()
    );
}

#[test]
fn every_case_gives_what_helm_gave() {
    replay(Renderer::Ours);
}

#[test]
#[ignore = "needs helm"]
fn the_recordings_are_what_helm_gives() {
    replay(Renderer::Helm);
}

#[test]
fn every_function_has_a_case() {
    let files = file::load();
    let inputs = files
        .iter()
        .flat_map(|file| &file.cases)
        .map(|case| &case.input);
    let actions = regex::Regex::new(r"(?s)\{\{.*?\}\}").unwrap();
    let callee = regex::Regex::new(r"(?:\{\{-?|[(|=]|\bif|\brange|\bwith) ?(\w+)").unwrap();
    let called: BTreeSet<&str> = inputs
        .flat_map(|input| actions.find_iter(input))
        .flat_map(|action| callee.captures_iter(action.as_str()))
        .map(|found| found.extract::<1>().1[0])
        .collect();
    let names = Vec::from_iter(helm_render::render::FUNCTIONS.names());
    assert!(names.len() > 200);
    let missing: Vec<_> = names
        .iter()
        .filter(|name| !called.contains(*name))
        .collect();
    assert!(missing.is_empty(), "no case calls {missing:?}");
}

mod opt_in {
    use super::*;

    #[test]
    #[ignore = "needs helm, and rewrites the case files"]
    fn record() {
        for mut file in file::load() {
            for case in &mut file.cases {
                case.expected = Some(case.run(Renderer::Helm));
            }
            file.write();
        }
    }
}

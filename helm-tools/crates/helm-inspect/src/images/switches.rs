//! Finds the images that other values would bring, by rendering with them.
//!
//! A switch whose branch mentions images is tried alone, and then with the switches that it brings
//! to light. The others rarely matter, so they are tried in groups, which are split if they do.

use std::collections::{BTreeSet, HashSet, VecDeque};

use bstr::ByteSlice;
use go_template::Data;
use helm_render::render::{ProblemKind, Rendered};
use helm_render::values::{Step, ValuePath, data_json};

use super::list::Listing;
use super::reference::Reference;
use super::{Image, discover};
use crate::trace::{Change, MARKER, Traced, is_empty, leaves};

/// The share of the CPU time after which no more switches are tried.
const CPU_SHARE: f64 = 0.4;
const GROUP: usize = 24;
/// How many switches may be needed together.
const MAX_CHANGES: usize = 3;
const MAX_NAMED: usize = 20;

struct Trial {
    /// What makes the switches matter.
    context: Vec<Change>,
    /// Turned on together.
    switches: Vec<Change>,
    is_promising: bool,
}

/// Adds to `listing` what switches bring, and warns of those that could not be tried.
pub(super) fn explore(base: &Traced, listing: &mut Listing) {
    let mut seen = HashSet::new();
    let mut queue = VecDeque::from(trials(base, &[], listing, &mut seen));
    let broken_by_default = broken_templates(&base.rendered);
    let mut untried = BTreeSet::new();
    while listing.request.has_used_less_than(CPU_SHARE)
        && let Some(trial) = queue.pop_front()
    {
        let changes = [&trial.context[..], &trial.switches].concat();
        let goes_deeper = trial.is_promising && changes.len() < MAX_CHANGES;
        let render = base.partial_trial(&changes);
        let is_broken = |render: &Traced| broken_templates(&render.rendered) > broken_by_default;
        let is_broken = render.as_ref().is_none_or(is_broken);
        let new_in = |render: &Traced| {
            let images = discover(&render.rendered, listing.request.recursive).images;
            Vec::from_iter(
                images
                    .into_iter()
                    .filter(|image| is_new(image, &changes, listing)),
            )
        };
        let has_images = render
            .as_ref()
            .is_some_and(|render| !new_in(render).is_empty());

        if trial.switches.len() > 1 {
            if is_broken || has_images {
                for half in trial.switches.chunks(trial.switches.len().div_ceil(2)) {
                    queue.push_front(Trial {
                        context: trial.context.clone(),
                        switches: half.to_vec(),
                        is_promising: false,
                    });
                }
            }
            continue;
        }
        if is_broken && !has_images && trial.is_promising && trial.switches[0].value == true.into()
        {
            untried.insert(trial.switches[0].path.to_string());
        }
        // Only a whole render is sure to give the images that Helm would.
        if let Some(whole) = has_images.then(|| base.trial(&changes, true)).flatten() {
            let enabled_by = Vec::from_iter(changes.iter().map(setting));
            listing.add(&whole, new_in(&whole), &enabled_by);
        }
        if let Some(render) = render.filter(|_| goes_deeper) {
            queue.extend(trials(&render, &changes, listing, &mut seen));
            // If time runs short, the least promising are the ones left.
            queue
                .make_contiguous()
                .sort_by_key(|trial| !trial.is_promising);
        }
    }
    warn(listing, untried, "a template fails with each alone");
    let left = queue.iter().flat_map(|trial| &trial.switches);
    let left = left.map(|change| change.path.to_string()).collect();
    warn(listing, left, "they would take too much of -job-cpu");
}

fn warn(listing: &mut Listing, switches: BTreeSet<String>, reason: &str) {
    if switches.is_empty() {
        return;
    }
    let count = switches.len();
    let named = Vec::from_iter(switches.into_iter().take(MAX_NAMED)).join(", ");
    let more = if count > MAX_NAMED { ", ..." } else { "" };
    listing.warnings.push(format!(
        "switches that could not be tried ({count}), as {reason}: {named}{more}; set one in values to see its images"
    ));
}

/// As `--set` takes it.
fn setting(change: &Change) -> String {
    let value = data_json(&change.value);
    match value.as_str() {
        _ if value.to_string().contains(MARKER) => format!("{} (any value)", change.path),
        Some(text) => format!("{}={text}", change.path),
        None => format!("{}={value}", change.path),
    }
}

/// Turning something off, such as the use of digests, must bring more than another spelling.
fn is_new(image: &Image, changes: &[Change], listing: &Listing) -> bool {
    let turns_off = changes.iter().any(|change| change.value == false.into());
    let is_respelt = |known: &Image| known.repository == image.repository && known.tag == image.tag;
    let is_known = listing.has(image) || turns_off && listing.images().any(is_respelt);
    !is_known && !image.full_image.contains(MARKER) && Reference::parse(&image.full_image).is_some()
}

/// The trials of the switches in `render` that are not among those `seen`.
fn trials(
    render: &Traced,
    context: &[Change],
    listing: &Listing,
    seen: &mut HashSet<(usize, String)>,
) -> Vec<Trial> {
    let mentions_images = |text: &[u8]| {
        ["mage", "MAGE", "ontainers"]
            .iter()
            .any(|word| text.contains_str(word))
    };
    let is_first = context.is_empty();
    let mut promising = Vec::new();
    let mut others = Vec::new();
    for switch in
        render.find_switches(|_, text| is_first || mentions_images(text) || calls_a_template(text))
    {
        let Change { path, value } = &switch.change;
        let is_boolean = matches!(value, Data::Bool(_));
        let decides = is_boolean && listing.is_decided_by(path);
        let is_usable = !is_empty(value)
            && is_outside_lists(path)
            && context.iter().all(|earlier| earlier.path != *path)
            && !listing.is_redirected_by(path);
        let branch = switch.text.as_ptr().addr();
        if !is_usable || !seen.insert((branch, format!("{:?}", switch.change))) {
            continue;
        }
        let is_invented = data_json(value).to_string().contains(MARKER);
        let is_choice = matches!(value, Data::String(_)) && !is_invented;
        // An invented item of a list such as `extraContainers` is no image of the chart's.
        let has_own_image = switch.text.contains_str("image:");
        if switch.subchart.is_some()
            || decides
            || is_choice && listing.is_decided_by(path)
            || mentions_images(switch.text) && (!is_invented || has_own_image)
        {
            promising.push(switch.change);
        } else if *value == true.into() {
            others.push(switch.change);
        } else if is_choice && is_first && calls_a_template(switch.text) {
            others.insert(0, switch.change);
        }
    }
    // A switch may also act through a function such as `ternary`, which skips no branch.
    let values = is_first.then(|| leaves(&ValuePath::default(), &render.values));
    let values = values.into_iter().flatten();
    for (path, _) in
        values.filter(|(path, value)| **value == false.into() && is_outside_lists(path))
    {
        let list = if listing.is_decided_by(&path) {
            &mut promising
        } else {
            &mut others
        };
        list.push(Change {
            path: render.canonical(&path),
            value: true.into(),
        });
    }
    promising.sort_by_key(|change| change.value != true.into());
    let mut distinct = HashSet::new();
    promising.retain(|change| distinct.insert(format!("{change:?}")));
    others.retain(|change| distinct.insert(format!("{change:?}")));
    let trial = |switches: &[Change], is_promising| Trial {
        context: context.to_vec(),
        switches: switches.to_vec(),
        is_promising,
    };
    // Two choices for one value cannot be tried together.
    let (flags, choices): (Vec<_>, Vec<_>) = others
        .into_iter()
        .partition(|change| change.value == true.into());
    let alone = promising.chunks(1).map(|switch| trial(switch, true));
    let grouped = flags.chunks(GROUP).chain(choices.chunks(1));
    alone
        .chain(grouped.map(|group| trial(group, false)))
        .collect()
}

fn is_outside_lists(path: &ValuePath) -> bool {
    path.0.iter().all(|step| matches!(step, Step::Key(_)))
}

fn calls_a_template(text: &[u8]) -> bool {
    ["include ", "template ", "tpl "]
        .iter()
        .any(|call| text.contains_str(call))
}

/// Whatever these would have printed is missing from the render.
fn broken_templates(rendered: &Rendered) -> usize {
    let problems = rendered.warnings.iter();
    problems
        .filter(|problem| matches!(problem.kind, ProblemKind::Template | ProblemKind::Manifest))
        .count()
}

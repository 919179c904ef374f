//! Cuts rendered files into manifests, and puts those in Helm's order.

use std::sync::Arc;

use bstr::ByteSlice;
use go_template::{Data, Str};

use super::{Problem, ProblemKind, Session};
use crate::yaml::{self, Document};

const HOOK_ANNOTATION: &str = "helm.sh/hook";
const HOOK_EVENTS: [&str; 8] = [
    "pre-install",
    "post-install",
    "pre-delete",
    "post-delete",
    "pre-upgrade",
    "post-upgrade",
    "pre-rollback",
    "post-rollback",
];
const TEST_EVENTS: [&str; 2] = ["test", "test-success"];

/// The kinds that Helm installs first, in order. Others follow alphabetically.
const INSTALL_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange \
    PodSecurityPolicy PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass \
    PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleList \
    ClusterRoleBinding ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service \
    DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet \
    Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration \
    ValidatingWebhookConfiguration";

/// One rendered YAML document, or one file from `crds/`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    /// The file that it came from, such as `parent/charts/child/templates/service.yaml`.
    pub source: String,
    /// The text as Helm prints it.
    pub content: Str,
    /// Its `kind`; empty if it has none, and for a file from `crds/`.
    pub kind: String,
    /// Its `metadata.name`; empty likewise.
    pub name: String,
    /// Whether it is a hook or a test, which Helm prints last.
    pub hook: bool,
    /// Whether it is a test.
    pub test: bool,
    /// Its one document, or those of a file from `crds/`.
    pub documents: Vec<Arc<Document>>,
}

impl Manifest {
    /// A file from `crds/`, which Helm does not read in a render.
    pub(super) fn crd_file(source: String, content: &Str) -> Self {
        let texts = documents(content).map(|text| content.share(text));
        Self {
            source,
            content: content.clone(),
            documents: texts.map(Document::of).collect(),
            ..Self::default()
        }
    }

    /// Its first document, parsed; null if that is not YAML.
    pub fn data(&self) -> Data {
        let parsed = self.documents.first().and_then(|first| first.data().ok());
        parsed.cloned().unwrap_or_default()
    }
}

/// The manifests in the rendered `files`, by kind, then by file, with hooks last.
pub(super) fn split(
    mut files: Vec<(&str, Str)>,
    session: &Session,
) -> Result<Vec<Manifest>, Problem> {
    files.sort_by_key(|(source, _)| *source);
    let mut manifests = Vec::new();
    for (source, text) in files {
        for document in documents(&text) {
            match read(source.to_owned(), Document::of(text.share(document))) {
                Ok(manifest) => manifests.push(manifest),
                Err(problem) => session.report(problem)?,
            }
        }
    }
    sort(&mut manifests);
    Ok(manifests)
}

fn sort(manifests: &mut [Manifest]) {
    let order: Vec<_> = INSTALL_ORDER.split(' ').collect();
    manifests.sort_by_cached_key(|manifest| {
        let rank = order
            .iter()
            .position(|kind| *kind == manifest.kind)
            .ok_or_else(|| manifest.kind.clone());
        (manifest.hook, rank)
    });
}

/// The rendered lines that `error` is about, which the user has no other way to see.
fn lines_around(content: &[u8], error: &yaml::Error) -> String {
    const CONTEXT: usize = 3;
    let yaml::Error::Syntax { line, offset, .. } = *error else {
        return String::new();
    };
    // The line named may be where a long map began, far above the fault.
    let reached = content[..offset.min(content.len())].find_iter("\n").count() + 1;
    let is_near = |number: usize| {
        [line.max(1), reached]
            .iter()
            .any(|at| at.abs_diff(number) <= CONTEXT)
    };
    let near = (1..)
        .zip(content.lines())
        .filter(|(number, _)| is_near(*number));
    let lines = near.map(|(number, text)| {
        format!(
            "\n{number:>5} | {}",
            go_template::clip(&text.to_str_lossy(), 200)
        )
    });
    format!("\nThe template printed:{}", String::from_iter(lines))
}

fn read(source: String, document: Arc<Document>) -> Result<Manifest, Problem> {
    let content = document.text().clone();
    let head = document.head().map_err(|error| {
        let of_encoding = yaml::Error::of_encoding(&content);
        let error = of_encoding.as_ref().unwrap_or(error);
        let lines = lines_around(&content, error);
        Problem::new(
            ProblemKind::Manifest,
            format_args!("YAML parse error on {source}: {error}{lines}"),
        )
    })?;
    let mut manifest = Manifest {
        source,
        content,
        kind: head.kind.clone(),
        name: head.name.clone(),
        documents: vec![Arc::clone(&document)],
        ..Manifest::default()
    };
    for event in head
        .annotations
        .get(HOOK_ANNOTATION)
        .into_iter()
        .flat_map(|events| events.split(','))
    {
        let event = event.trim().to_lowercase();
        let test = TEST_EVENTS.contains(&event.as_str());
        if !test && !HOOK_EVENTS.contains(&event.as_str()) {
            let message = format!(
                "{}: a {} is left out, because Helm knows no hook {event:?}",
                manifest.source, manifest.kind
            );
            return Err(Problem::new(ProblemKind::Notice, message));
        }
        manifest.hook = true;
        manifest.test |= test;
    }
    Ok(manifest)
}

/// The documents in `text` that are not blank. As in Helm, any line that starts with `---`
/// separates them, and each keeps its trailing white space.
pub fn documents(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = text.trim_start_with(char::is_whitespace);
    let separators = text.find_iter("\n---").map(|newline| newline + 1);
    let mut start = if text.starts_with(b"---") { 3 } else { 0 };
    let parts = separators.chain([text.len()]).map(move |end| {
        let part = &text[start..end];
        start = end + 3;
        part.trim_start_with(char::is_whitespace)
    });
    parts.filter(|part| !part.is_empty())
}

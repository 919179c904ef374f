//! What the server would say of a change to a resource that it holds.

mod custom;
mod service;
mod stored;

use go_template::Data;

use crate::fields::{at, list_at, text_at};
use crate::node::{Report, shown};
use crate::quantity::quantity;

use crate::schema::{self, Named, Type};
use crate::{Cluster, FieldPath, Finding, Severity, Step, kinds};

const RECREATE: &str =
    "keep the old value, or delete the resource first so that it is created anew";
/// How many of the changes under one fixed field a message spells out.
const MAX_SPELT_OUT: usize = 4;

/// A reason for which the server refuses an update.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The field.
    pub field: FieldPath,
    /// What is wrong. It never quotes a Secret's data.
    pub message: String,
    /// What to do, where the fault lies in the change. Otherwise the new resource is refused in itself.
    pub remedy: Option<&'static str>,
}

impl From<Finding> for Refusal {
    fn from(finding: Finding) -> Self {
        Self {
            field: finding.field,
            message: finding.message,
            remedy: None,
        }
    }
}

fn refusal(field: &str, message: String, remedy: &'static str) -> Refusal {
    let field = FieldPath(field.split('.').map(|key| Step::Key(key.into())).collect());
    Refusal {
        field,
        message,
        remedy: Some(remedy),
    }
}

fn type_of(resource: &Data) -> Option<&'static Named> {
    schema::named(
        kinds::find(text_at(resource, "apiVersion"), text_at(resource, "kind"))?.type_name,
    )
}

impl Cluster {
    /// The resource as the server would return it: a Secret's `stringData` is in its `data`, and the
    /// defaults that matter to an update are filled in. What the server allocates is a placeholder.
    pub fn stored(&self, resource: &Data) -> Data {
        let mut stored = resource.clone();
        if let Some(named) = type_of(resource) {
            stored::store(&mut stored, named.as_type(), self.release());
        }
        stored
    }

    /// The fields whose stored values change when `new` is applied over `old`.
    pub fn changed_fields(&self, old: &Data, new: &Data) -> Vec<FieldPath> {
        let live = self.stored(old);
        self.differences(&live, &self.applied(&live, old, new))
    }

    fn applied(&self, live: &Data, old: &Data, new: &Data) -> Data {
        let Some(named) = type_of(new).filter(|_| at(old, "apiVersion") == at(new, "apiVersion"))
        else {
            return self.stored(new);
        };
        let mut merged = stored::apply(named.as_type(), live, old, new, self.release());
        if named.name == "core.v1.Service" {
            service::keep_allocated(&mut merged, live);
        }
        self.stored(&merged)
    }

    fn differences(&self, live: &Data, applied: &Data) -> Vec<FieldPath> {
        let of = type_of(applied).map_or(&Type::Any, Named::as_type);
        let mut found = Vec::new();
        stored::differences(
            of,
            [live, applied],
            &mut Vec::new(),
            self.release(),
            &mut found,
        );
        found
    }

    /// Why the server would refuse to apply `new` over `old`, which the same manager applied.
    pub fn check_update(&self, old: &Data, new: &Data) -> Vec<Refusal> {
        let errors = |resource: &Data| {
            self.check(resource)
                .into_iter()
                .filter(|finding| finding.severity == Severity::Error)
        };
        let mut refusals: Vec<_> = errors(new).map(Refusal::from).collect();
        let live = self.stored(old);
        let applied = self.applied(&live, old, new);
        let Some(named) = type_of(new) else {
            refusals.extend(
                self.definition(new)
                    .map(|definition| custom::refusals(definition, old, new))
                    .unwrap_or_default(),
            );
            return refusals;
        };
        if refusals.is_empty() {
            refusals.extend(errors(&applied).map(|finding| Refusal {
                message: format!("{}, and the installed resource keeps what the server filled in", finding.message),
                field: finding.field,
                remedy: Some("remove or change that field in the cluster first, with kubectl patch, or delete the resource"),
            }));
        }
        refusals.retain(|refusal| !is_only_for_create(named, &refusal.field, &live, &applied));

        let changed = self.differences(&live, &applied);
        let report = Report::new(&live, self.release());
        for (field, inside) in named.update_rules().broken(report.root(), &changed) {
            refusals.push(fixed_field(named, field, &inside, [&live, &applied]));
        }
        match named.name {
            "core.v1.Service" => refusals.extend(service::refusals(old, &live, &applied)),
            "apiextensions.v1.CustomResourceDefinition" => {
                refusals.extend(stored_version(&live, &applied))
            }
            // The server compares these with the stored ones strictly, and it stores an empty map as none.
            "storage.v1.StorageClass"
                if at(new, "parameters")
                    .as_map()
                    .is_some_and(|map| map.is_empty())
                    && live.get("parameters").is_none() =>
            {
                refusals.push(refusal(
                    "parameters",
                    "an empty map counts as a change here, and they cannot change".to_owned(),
                    "leave the key out",
                ));
            }
            _ => {}
        }
        refusals
    }
}

/// Whether only a new resource is refused for this field.
fn is_only_for_create(named: &Named, field: &FieldPath, live: &Data, applied: &Data) -> bool {
    let ends_in = |keys: &[&str]| matches!(field.0.last(), Some(Step::Key(last)) if keys.iter().any(|key| last == key));
    match named.name {
        "core.v1.Service" => {
            ends_in(&service::DROPPED_WITH_TYPE)
                && field.find(live).is_some()
                && field.find(live) == field.find(applied)
        }
        "networking.v1.Ingress" => {
            ends_in(&["kubernetes.io/ingress.class"])
                && field
                    .find(applied)
                    .is_some_and(|class| class.as_string().is_some())
        }
        _ => false,
    }
}

fn fixed_field(named: &Named, field: &str, inside: &[&FieldPath], sides: [&Data; 2]) -> Refusal {
    let depth = field.split('.').count();
    let describe = |path: &&FieldPath| {
        let name = Some(FieldPath(path.0[depth..].to_vec()))
            .filter(|rest| !rest.0.is_empty())
            .map_or("it".to_owned(), |rest| rest.to_string());
        match sides.map(|side| path.find(side)) {
            _ if named.name == "core.v1.Secret" && field == "data" => format!("{name} changes"),
            [Some(Data::List(before)), Some(Data::List(after))] => {
                format!("{name} goes from {} to {} items", before.len(), after.len())
            }
            [Some(before), Some(after)] => {
                format!("{name} goes from {} to {}", shown(before), shown(after))
            }
            [None, Some(after)] => format!("{name} is set to {}", shown(after)),
            _ => format!("{name} is removed"),
        }
    };
    // A claim's size says the most, so it is never among those that are only counted.
    let mut inside = inside.to_vec();
    inside.sort_by_key(|path| path.0.last() != Some(&Step::Key("storage".into())));
    let mut changes: Vec<_> = inside.iter().take(MAX_SPELT_OUT).map(describe).collect();
    if inside.len() > MAX_SPELT_OUT {
        changes.push(format!(
            "{} more fields change",
            inside.len() - MAX_SPELT_OUT
        ));
    }
    let changes = changes.join("; ");
    let [before, after] = sides.map(|side| quantity(at(side, "spec.resources.requests.storage")));
    if field == "spec.resources" && after > before {
        let message = format!(
            "can grow only if the claim is bound and its storage class allows expansion: {changes}"
        );
        return refusal(
            field,
            message,
            "check the class's allowVolumeExpansion: if it is true, this goes through; if not, keep the size",
        );
    }
    let remedy = match named.title() {
        "StatefulSet" => {
            "keep the old value, or first delete the StatefulSet with --cascade=orphan, which keeps its pods and claims; existing claims do not change"
        }
        "Deployment" | "DaemonSet" | "ReplicaSet" => {
            "keep the old selector, or delete the workload first, which stops its pods"
        }
        "PersistentVolumeClaim" | "PersistentVolume" => {
            "keep the old value, or copy the data to a new volume; deleting this one may delete its data"
        }
        "CustomResourceDefinition" => {
            "keep the old value; deleting the CRD deletes all its resources"
        }
        _ => RECREATE,
    };
    refusal(
        field,
        format!("cannot change once created: {changes}"),
        remedy,
    )
}

fn stored_version(live: &Data, applied: &Data) -> Option<Refusal> {
    let stored = list_at(live, "spec.versions")
        .iter()
        .find(|version| *at(version, "storage") == Data::Bool(true))?;
    let name = text_at(stored, "name");
    list_at(applied, "spec.versions").iter().all(|version| text_at(version, "name") != name).then(|| {
        refusal(
            "spec.versions",
            format!("drops {name}, in which resources are stored"),
            "first apply a CRD with both versions, rewrite its resources, and take the old version out of status.storedVersions",
        )
    })
}

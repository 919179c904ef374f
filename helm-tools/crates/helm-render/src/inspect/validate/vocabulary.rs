//! The words that a chart or Kubernetes uses as keys, wherever that is.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use crate::chart::Chart;
use crate::inspect::nearest;

/// Shorter words are too often one letter away from another real word.
const MIN_LETTERS: usize = 7;

/// Fields of the Kubernetes structures that charts commonly pass on whole.
const KUBERNETES_FIELDS: &str = "accessModes allowPrivilegeEscalation apiGroups averageUtilization \
    capabilities claimName command configMap configMapKeyRef configMapRef containerPort defaultMode \
    emptyDir envFrom failureThreshold fieldPath fieldRef fsGroup fsGroupChangePolicy hostPath httpGet \
    httpHeaders imagePullPolicy initialDelaySeconds labelSelector matchExpressions matchFields \
    matchLabels maxSkew maxSurge maxUnavailable minAvailable mountPath namespaceSelector nodeAffinity \
    nodeSelectorTerms operator optional periodSeconds persistentVolumeClaim podAffinity \
    podAffinityTerm podAntiAffinity podSelector preference \
    preferredDuringSchedulingIgnoredDuringExecution privileged protocol readOnly \
    readOnlyRootFilesystem requests requiredDuringSchedulingIgnoredDuringExecution resources \
    rollingUpdate runAsGroup runAsNonRoot runAsUser seccompProfile secretKeyRef secretName secretRef \
    securityContext sizeLimit storageClassName subPath successThreshold supplementalGroups \
    targetPort tcpSocket timeoutSeconds tolerationSeconds topologyKey valueFrom volumeMounts \
    whenUnsatisfiable";

pub(super) struct Vocabulary<'a>(BTreeSet<&'a str>);

impl<'a> Vocabulary<'a> {
    /// Gathers what stands before a colon at the start of a line, in comments and examples too.
    pub(super) fn of(chart: &'a Chart) -> Self {
        let mut words: foldhash::HashSet<_> = KUBERNETES_FIELDS.split(' ').collect();
        let files = chart
            .with_descendants()
            .into_iter()
            .flat_map(Chart::raw_files);
        for line in files
            .filter(|file| !file.name.starts_with("crds/"))
            .flat_map(|file| file.data.lines())
        {
            let line = &line[line.find_not_byteset(" #-\"").unwrap_or(line.len())..];
            let length = line
                .iter()
                .take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte))
                .count();
            if matches!(line[length..], [b':', ..] | [b'"', b':', ..]) {
                words.extend(line[..length].to_str());
            }
        }
        Self(words.into_iter().collect())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// The word that `key` is a misspelling of, unless it is a word itself, or another form of one.
    pub(super) fn correction(&self, key: &str) -> Option<&'a str> {
        if self.0.contains(key) {
            return None;
        }
        let is_other_form = |word: &str| {
            let (short, long) = if key.len() < word.len() {
                (key, word)
            } else {
                (word, key)
            };
            let is_inflected = long.strip_prefix(short).is_some_and(|ending| {
                matches!(ending, "s" | "d" | "r") && !short.ends_with(ending)
            });
            is_inflected || nearest::distance(key, word) == 0
        };
        let mut similar = self
            .0
            .iter()
            .filter(|word| word.len() >= MIN_LETTERS && word.len().abs_diff(key.len()) <= 1);
        similar
            .find(|word| nearest::is_slip(key, word) && !is_other_form(word))
            .copied()
    }
}

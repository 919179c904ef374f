//! What goes through, and hurts.

use serde_json::json;

use super::{Reviewer, assert_concerns, chart, claim_template, crd, resource, workload};

#[tokio::test]
async fn data_that_goes_or_stays_behind_is_named() {
    let reviewer = Reviewer::start().await;
    let claim = |name, size: &str| {
        resource(
            "v1",
            "PersistentVolumeClaim",
            name,
            &format!(
                "spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size} }} }} }}"
            ),
        )
    };
    let kept = claim(
        "data\n  annotations: {helm.sh/resource-policy: keep}",
        "9Gi",
    );
    let set = |name, size| workload("StatefulSet", name, ["", "", &claim_template(size)]);
    let mounting = |volume: &str| {
        workload(
            "Deployment",
            "web",
            ["", &format!("volumes: [{{name: a, {volume} }}]"), ""],
        )
    };
    for (old, new, risks) in [
        (claim("data", "9Gi"), String::new(), &["9Gi is deleted"][..]),
        (kept, String::new(), &["left behind"]),
        (
            claim("data", "9Gi"),
            claim("app-data", "1Gi"),
            &[
                "app-data takes its place, and starts empty",
                "the 9Gi volume would become 1Gi",
            ],
        ),
        (
            set("db", "9Gi"),
            set("db-primary", "9Gi"),
            &[
                "data (9Gi) is left behind",
                "replaced by StatefulSet/db-primary",
            ],
        ),
        (
            mounting("persistentVolumeClaim: {claimName: mine}"),
            mounting("emptyDir: {}"),
            &["no longer mount the claim mine"],
        ),
        (
            crd("v1", ""),
            String::new(),
            &["every resource of its kind"],
        ),
        (set("db", "9Gi"), set("db", "9Gi"), &[]),
    ] {
        let review = reviewer.template(&old, &new).await;
        assert_concerns(&review, "risks", risks);
        assert_concerns(&review, "blockers", &[]);
    }
}

#[tokio::test]
async fn a_generated_secret_changes_and_restarts_what_hashes_it() {
    let secret = resource(
        "v1",
        "Secret",
        "db",
        "stringData: {user: app, password: {{ randAlphaNum 9 | quote }} }",
    );
    let hashing = workload("Deployment", "web", ["", "", ""])
        .replace("metadata: {labels", "metadata: {annotations: {checksum/a: '{{ include \"app/templates/a.yaml\" . | sha256sum }}'}, labels");
    let files = [
        ("templates/a.yaml", &*secret),
        ("templates/b.yaml", &hashing),
        (
            "templates/c.yaml",
            &workload("Deployment", "calm", ["", "", ""]),
        ),
    ];
    let review = Reviewer::start().await.files(&files, &files).await;
    assert_concerns(
        &review,
        "risks",
        &["Secret/db data: the chart generates password anew"],
    );
    assert_eq!(review["restarts"], json!(["Deployment/web"]));
    assert_eq!(review["changes"], json!([]));
}

#[tokio::test]
async fn only_wider_access_is_a_risk() {
    let reviewer = Reviewer::start().await;
    let rbac = "rbac.authorization.k8s.io/v1";
    let role = |kind, resources: &str, verbs: &str| {
        resource(
            rbac,
            kind,
            "app",
            &format!("rules: [{{apiGroups: [''], resources: [{resources}], verbs: [{verbs}] }}]"),
        )
    };
    let admin = resource(
        rbac,
        "ClusterRoleBinding",
        "app",
        "roleRef: {kind: ClusterRole, name: cluster-admin}\nsubjects: [{kind: User, name: a}]",
    );
    let pod = |container, pod| workload("Deployment", "web", [container, pod, ""]);
    for (old, new, risks) in [
        (
            role("Role", "pods", "get"),
            role("Role", "pods, secrets", "get, list"),
            &["secrets (get list), pods (list)"][..],
        ),
        (
            role("Role", "'*'", "'*'"),
            role("Role", "secrets", "get"),
            &[],
        ),
        (
            role("Role", "pods/*", "create"),
            role("Role", "pods/exec", "create"),
            &["pods/exec (create)"],
        ),
        (
            role("Role", "'*/status'", "get"),
            role("Role", "pods/status", "get"),
            &[],
        ),
        (
            role("Role", "pods", "get"),
            role("ClusterRole", "pods", "get"),
            &["ClusterRole/app rules"],
        ),
        (
            role("ClusterRole", "pods", "get"),
            role("Role", "pods", "get"),
            &[],
        ),
        (
            String::new(),
            admin.clone(),
            &["cluster-admin in the whole cluster"],
        ),
        (
            admin.clone(),
            admin.replace("name: a}", "name: b}"),
            &["to User b"],
        ),
        (
            pod("", ""),
            pod("securityContext: {privileged: true}", "hostPID: true"),
            &["hostPID, privileged"],
        ),
        (
            pod("", "securityContext: {runAsNonRoot: true}"),
            pod("", ""),
            &["no longer kept from running as root"],
        ),
        (pod("", "hostPID: true"), pod("", ""), &[]),
    ] {
        assert_concerns(&reviewer.template(&old, &new).await, "risks", risks);
    }
}

#[tokio::test]
async fn a_lost_value_gets_its_new_key_only_by_evidence() {
    let set = |size: &str| workload("StatefulSet", "db", ["", "", &claim_template(size)]);
    let old = set("{{ .Values.disk.size }}")
        + &resource(
            "v1",
            "ConfigMap",
            "app",
            "data: {mode: {{ .Values.mode }}, level: {{ .Values.level }} }",
        );
    let new = set("{{ .Values.primary.storage.size }}")
        + &resource(
            "v1",
            "ConfigMap",
            "app",
            "data: {other: {{ .Values.modes }}, level: {{ .Values.verbosity }} }",
        );
    let charts = [
        chart(
            "1.0.0",
            &[
                ("values.yaml", "{disk: {size: 8Gi}, mode: a, level: a}"),
                ("templates/a.yaml", &old),
            ],
        ),
        chart(
            "2.0.0",
            &[
                (
                    "values.yaml",
                    "{primary: {storage: {size: 8Gi}}, backup: {disk: {size: 1}}, modes: a, verbosity: a}",
                ),
                ("templates/a.yaml", &new),
            ],
        ),
    ];
    let review = Reviewer::start()
        .await
        .charts(
            charts,
            json!({"values": "{disk: {size: 100Gi}, mode: b, level: b, never: 1}"}),
        )
        .await;
    assert_concerns(
        &review,
        "blockers",
        &["your value disk set this, and no longer does: disk is now primary.storage"],
    );
    let risks = [
        "the 100Gi volume would become 8Gi",
        "disk is now primary.storage",
        "level is now verbosity",
        "no new key was found",
    ];
    assert_concerns(&review, "risks", &risks);
    assert_eq!(review["risks"][1]["newPath"], "primary.storage");
    assert_eq!(
        review["unknownKeys"].as_array().map(Vec::len),
        Some(3),
        "{review}"
    );
    assert!(
        !review["unknownKeys"].to_string().contains("modes"),
        "{review}"
    );
    assert_has!(review["warnings"].to_string(), "never");
}

#[tokio::test]
async fn a_lost_value_is_not_blamed_for_a_field_that_only_starts_like_its_own() {
    let side = |version, container| {
        let template = workload("Deployment", "web", [container, "", ""]);
        chart(version, &[("templates/a.yaml", &template)])
    };
    let charts = [
        side(
            "1.0.0",
            "envFrom: [{secretRef: {name: {{ .Values.secret }} } }]",
        ),
        side("2.0.0", "env: text"),
    ];
    let values = json!({"values": "secret: mine"});
    let review = Reviewer::start().await.charts(charts, values).await;
    assert_concerns(&review, "risks", &["your value secret has no effect"]);
    assert_concerns(&review, "blockers", &["env: must be a list"]);
    assert!(review["blockers"][0]["path"].is_null(), "{review}");
}

//! Kubernetes' verdict in `validate_chart_values`, and the `check` command.

use serde_json::{Value, json};
use workspace_tests::process::{self, workspace_root};
use workspace_tests::repository::TestChart;

use super::{Files, HelmTools, command, only};

const VALUES: &str =
    "type: ClusterIP\nresources: {}\nsize: 1\nhook: {enabled: false, policy: Never}\n";
const SERVICE: &str = "apiVersion: v1
kind: Service
metadata: {name: {{ .Values.name | default .Release.Name }}}
spec:
  type: {{ .Values.type }}
  ports: [{port: 80}]
";
const POD: &str = r#"{{- if .Values.hook.enabled }}
apiVersion: v1
kind: Pod
metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}
spec:
  restartPolicy: {{ .Values.hook.policy }}
  containers:
    - name: a
      image: a:1
      resources: {{- toYaml .Values.resources | nindent 8 }}
{{- end }}"#;
const CRD: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, properties: {size: {type: integer}}}
";
const WIDGET: &str =
    "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nsize: {{ .Values.size }}\n";

fn chart() -> TestChart {
    TestChart::new("app", "1.0.0")
        .file("values.yaml", VALUES)
        .file("templates/service.yaml", SERVICE)
        .file("templates/hook.yaml", POD)
        .file("templates/widget.yaml", WIDGET)
}

async fn verdicts<const N: usize>(chart: TestChart, values: [&str; N]) -> [Value; N] {
    let files = Files::new();
    let arguments = only(&chart.write_to(files.0.path()));
    let server = HelmTools::start(&["-local-charts", files.dir()]).await;
    let mut verdicts = Vec::new();
    for values in values {
        let arguments = with!(arguments.clone(), "values": values, "kube_version": "1.34");
        verdicts.push(server.json("validate_chart_values", arguments).await);
    }
    verdicts.try_into().expect("one for each")
}

fn places(verdict: &Value) -> Vec<[&str; 4]> {
    let errors = verdict["errors"].as_array().expect("a list");
    let keys = ["resource", "field", "template", "path"];
    errors
        .iter()
        .map(|error| keys.map(|key| error[key].as_str().unwrap_or_default()))
        .collect()
}

#[tokio::test]
async fn an_error_names_the_resource_the_field_the_template_and_the_value() {
    let hook = "hook: {enabled: true}\nresources: {limits: {memory: 512MB}}";
    let chart = chart().file("crds/widget.yaml", CRD);
    let [good, service, hook, widget] =
        verdicts(chart, ["", "type: Loadbalancer", hook, "size: big"]).await;
    assert_eq!(
        good,
        json!({"chart": "app", "version": "1.0.0", "valid": true, "errors": [], "warnings": []})
    );
    assert_eq!(service["valid"], false);
    assert_eq!(
        places(&service),
        [[
            "Service/release-name",
            "spec.type",
            "app/templates/service.yaml",
            "type"
        ]]
    );
    let field = "spec.containers[0].resources.limits.memory";
    assert_eq!(
        places(&hook),
        [[
            "Pod/hook",
            field,
            "app/templates/hook.yaml",
            "resources.limits.memory"
        ]]
    );
    assert_eq!(
        places(&widget),
        [["Widget/w", "size", "app/templates/widget.yaml", "size"]]
    );
}

#[tokio::test]
async fn a_fault_of_the_defaults_says_so_and_blames_no_value() {
    let chart = chart()
        .file("values.yaml", VALUES.replace("ClusterIP", "Internal"))
        .file("crds/widget.yaml", CRD.replace("Namespaced", "Everywhere"));
    for verdict in verdicts(chart, ["", "name: other"]).await {
        let errors = verdict["errors"].as_array().unwrap();
        assert_eq!(errors.len(), 2, "{verdict}");
        assert_eq!(errors[0]["template"], "app/crds/widget.yaml");
        assert_has!(
            errors[1]["message"].as_str().unwrap(),
            "comes from the value type"
        );
        for error in errors {
            assert_has!(error["message"].as_str().unwrap(), "with its own defaults");
            assert_eq!(error["path"], "");
        }
    }
}

#[tokio::test]
async fn a_resource_without_its_crd_is_named() {
    let [absent] = verdicts(chart(), [""]).await;
    assert_eq!(absent["valid"], true);
    assert_eq!(absent["unchecked"][0]["resource"], "Widget/w");

    let [late] = verdicts(chart().file("templates/crd.yaml", CRD), [""]).await;
    assert_eq!(late["warnings"][0]["resource"], "Widget/w");
    assert_has!(late["warnings"].to_string(), "no matches for kind");
}

#[tokio::test]
async fn a_removed_api_and_broken_yaml_are_explained() {
    let budget = "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: a}\n";
    let chart = chart().file("templates/budget.yaml", budget);
    let [removed, broken] = verdicts(chart, ["", "type: 'a: b'"]).await;
    assert_has!(removed["errors"].to_string(), "use policy/v1");
    assert_has!(broken["errors"].to_string(), "5 |   type: a: b");
}

#[tokio::test]
async fn check_prints_files_and_lines_and_gates_on_them() {
    let (folder, files) = (Files::new(), Files::new());
    chart()
        .file("crds/widget.yaml", CRD)
        .write_to(folder.0.path());
    let check = async |arguments: &[&str]| {
        let arguments = [&["check", "web", folder.dir()], arguments].concat();
        let finished = process::run(&mut command(&arguments, &[])).await;
        (finished.code, finished.stdout + &finished.stderr)
    };
    assert_eq!(
        check(&["--strict"]).await,
        (Some(0), "app 1.0.0: 0 errors, 0 warnings\n".into())
    );

    let base = files.write("base.yaml", "type: NodePort\n");
    let wrong = files.write(
        "wrong.yaml",
        "\u{feff}# Mine\r\nsize: 2\r\ntype: Loadbalancer",
    );
    let (code, output) = check(&["-f", &base, "-f", &wrong]).await;
    assert_eq!(code, Some(1));
    assert_has!(
        output,
        &format!("{wrong}:3: error: type: Service/web: spec.type")
    );
    assert_eq!(
        check(&["-f", &wrong, "-s", "templates/widget.yaml"])
            .await
            .0,
        Some(0)
    );

    let release = "kind: Namespace\n---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nspec:\n  values:\n    tpye: NodePort\n";
    let release = files.write("release.yaml", release);
    let (code, output) = check(&["-f", &release]).await;
    assert_eq!(code, Some(0));
    assert_has!(output, &format!("{release}:7: warning: tpye: "));
    assert_eq!(check(&["-f", &release, "--strict"]).await.0, Some(1));

    // The flag wins over the file, so the file's line is not to blame.
    let (code, output) = check(&["-f", &base, "--set", "type=Wrong"]).await;
    assert!(
        code == Some(1) && output.starts_with("error: type: "),
        "{output}"
    );
    let hook = files.write("hook.yaml", "hook: {enabled: false}\n");
    let (_, output) = check(&["-f", &hook, "--set", "hook.other.key=1"]).await;
    assert!(output.starts_with("warning: hook.other: "), "{output}");
}

#[tokio::test]
async fn a_time_zone_is_refused_only_by_a_database_with_the_older_names() {
    let job = "apiVersion: batch/v1\nkind: CronJob\nmetadata: {name: a}\nspec:\n  schedule: '@daily'\n  \
        timeZone: Asia/Calcutta\n  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]} } } }\n";
    let (folder, zones) = (Files::new(), Files::new());
    TestChart::new("app", "1.0.0")
        .file("templates/job.yaml", job)
        .write_to(folder.0.path());
    let check = async || {
        let mut check = command(&["check", folder.dir()], &[("TZDIR", zones.dir())]);
        process::run(&mut check).await.stdout
    };
    // The least that RFC 8536 allows: one local time type, and its name of four bytes.
    let zone = format!(
        "TZif{}\x01\0\0\0\x04{}UTC\0",
        "\0".repeat(35),
        "\0".repeat(6)
    );
    zones.write("GMT", &zone);
    assert_has!(check().await, "0 errors");
    std::fs::create_dir(zones.0.path().join("US")).unwrap();
    zones.write("US/Eastern", &zone);
    assert_has!(check().await, "must be the name of a time zone");
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn ordinary_mistakes_in_public_charts_are_errors() {
    let folder = workspace_root()
        .join("../shared/charts")
        .canonicalize()
        .unwrap();
    let server =
        HelmTools::start(&["-local-charts", folder.to_str().unwrap(), "-job-cpu=1m"]).await;
    let (podinfo, nginx) = ("podinfo-6.14.1", "ingress-nginx-4.15.1");
    for (chart, values, path) in [
        (
            podinfo,
            "resources: {limits: {memory: 512MB}}",
            "resources.limits.memory",
        ),
        (
            podinfo,
            "resources: {limits: {cpu: 1}, requests: {cpu: 2}}",
            "resources.requests.cpu",
        ),
        (podinfo, "service: {type: Loadbalancer}", "service.type"),
        (podinfo, "fullnameOverride: My_App", "fullnameOverride"),
        (
            nginx,
            "controller: {extraEnvs: [{name: A, value: 8080}]}",
            "controller.extraEnvs[0].value",
        ),
        (
            nginx,
            "controller: {tolerations: {key: a}}",
            "controller.tolerations",
        ),
        (
            nginx,
            "controller: {podSecurityContext: {readOnlyRootFilesystem: true}}",
            "controller.podSecurityContext.readOnlyRootFilesystem",
        ),
        (
            nginx,
            "controller: {extraVolumeMounts: [{name: a, mountPath: /a}]}",
            "controller.extraVolumeMounts[0].name",
        ),
    ] {
        let url = format!("file://{}/{chart}.tgz", folder.display());
        let verdict = server
            .json("validate_chart_values", with!(only(&url), "values": values))
            .await;
        assert_eq!(verdict["errors"][0]["path"], path, "{values}: {verdict}");
    }
}

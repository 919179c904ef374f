//! Long results, followed page by page as a client would.

use serde_json::{Value, json};
use workspace_tests::repository::TestChart;

use super::tools::serve;
use super::{HelmTools, only, run};

const LIMIT: usize = 1000;
const LIMITED: &str = "-max-result-bytes=1000";

fn large(version: &str) -> TestChart {
    let pods = "{{ range until 30 }}\n---\nkind: Pod\nmetadata: {name: p{{ . }}}\nspec: {containers: [{name: a, image: \"app:{{ . }}\"}]}\n{{ end }}";
    TestChart::new("app", version)
        .file(
            "values.yaml",
            (0..200)
                .map(|number| format!("key{number}: é {version}\n"))
                .collect::<String>(),
        )
        .file("templates/pods.yaml", pods)
        .file(
            "templates/big.yaml",
            "kind: ConfigMap\ndata:\n{{ range until 150 }}  key{{ . }}: value\n{{ end }}",
        )
}

/// The pages of a text result, each without its last line.
async fn text_pages(server: &HelmTools, tool: &str, mut arguments: Value) -> Vec<String> {
    let mut pages = Vec::new();
    loop {
        let page = server.text(tool, arguments.clone()).await;
        assert!(page.len() <= LIMIT, "{tool}: {} bytes", page.len());
        let Some((body, footer)) = page
            .rsplit_once('\n')
            .filter(|(_, last)| last.starts_with('#') && last.contains("offset="))
        else {
            pages.push(page);
            return pages;
        };
        pages.push(if footer.contains("The line above goes on") {
            body.to_owned()
        } else {
            format!("{body}\n")
        });
        for (name, value) in footer.split(' ').filter_map(|word| word.split_once('=')) {
            arguments[name] = value.into();
        }
    }
}

#[tokio::test]
async fn text_pages_join_to_the_unpaged_result() {
    let mut charts: Vec<_> = (0..300)
        .flat_map(|number| {
            [
                TestChart::new("app", &format!("0.{number}.0")),
                TestChart::new(&format!("c{number}"), "1.0.0"),
            ]
        })
        .collect();
    charts.push(large("1.0.0"));
    let (upstream, paged, chart) = serve(&charts, &[LIMITED]).await;
    let unpaged = HelmTools::start(&["-max-result-bytes=0"]).await;
    for (tool, arguments) in [
        ("list_repository_charts", only(&upstream.url)),
        ("list_chart_versions", chart.clone()),
        ("get_chart_values", chart.clone()),
        ("get_chart_contents", chart.clone()),
        ("render_chart", chart.clone()),
    ] {
        let pages = text_pages(&paged, tool, arguments.clone()).await;
        assert!(pages.len() > 1, "{tool}");
        assert_eq!(
            pages.concat(),
            unpaged.text(tool, arguments).await,
            "{tool}"
        );
    }
    let pods = text_pages(
        &paged,
        "render_chart",
        with!(chart.clone(), "kinds": ["Pod"]),
    )
    .await;
    assert!(
        pods.len() > 1 && pods.iter().all(|page| page.starts_with("---\n")),
        "{pods:?}"
    );
    assert_has!(
        paged
            .error("get_chart_values", with!(chart, "offset": 999_999))
            .await,
        "no page starts at offset 999999"
    );

    let url = format!("repository_url={}", upstream.url);
    let printed = run(
        &["call", LIMITED, "get_chart_values", &url, "chart_name=app"],
        &[],
    )
    .await
    .unwrap();
    assert_eq!(printed.lines().count(), 200);
}

#[tokio::test]
async fn the_last_line_pins_the_version() {
    let (_upstream, server, chart) = serve(&[large("1.0.0"), large("1.1.0")], &[LIMITED]).await;
    let page = server
        .text("get_chart_values", with!(chart, "chart_version": "^1"))
        .await;
    assert_has!(
        page.lines().last().unwrap(),
        " chart_version=1.1.0 or narrow with path"
    );
}

#[tokio::test]
async fn json_pages_stay_json_and_hold_every_item() {
    let dependencies: Value = (0..40)
        .map(|number| json!({"name": format!("d{number}"), "version": "1.0.0"}))
        .collect();
    let mut charts: Vec<_> = (0..30)
        .map(|number| TestChart::new("app", &format!("0.{number}.0")))
        .collect();
    charts.extend([
        large("1.0.0"),
        TestChart::new("parent", "1.0.0").metadata("dependencies", dependencies),
    ]);
    let (_upstream, paged, chart) = serve(&charts, &[LIMITED]).await;
    let unpaged = HelmTools::start(&["-max-result-bytes=0"]).await;
    for (tool, arguments, list) in [
        ("get_chart_images", chart.clone(), "images"),
        (
            "get_chart_dependencies",
            with!(chart.clone(), "chart_name": "parent"),
            "dependencies",
        ),
        (
            "list_chart_versions",
            with!(chart, "details": true),
            "versions",
        ),
    ] {
        let (mut items, mut offset) = (Vec::new(), json!(0));
        while !offset.is_null() {
            let text = paged
                .text(tool, with!(arguments.clone(), "offset": offset))
                .await;
            assert!(text.len() <= LIMIT, "{tool}: {} bytes", text.len());
            let mut page: Value = serde_json::from_str(&text).unwrap();
            items.append(page[list].as_array_mut().unwrap());
            offset = page["nextOffset"].take();
        }
        assert!(items.len() >= 30, "{tool}");
        assert_eq!(
            json!(items),
            unpaged.json(tool, arguments).await[list],
            "{tool}"
        );
    }
}

#[tokio::test]
async fn an_error_fits_a_page_too() {
    let chart =
        TestChart::new("app", "1.0.0").file("templates/a.yaml", "{{ fail (repeat 9000 \"x\") }}");
    let (_upstream, server, chart) = serve(&[chart], &[LIMITED]).await;
    let error = server.error("render_chart", chart).await;
    assert!(
        error.len() <= LIMIT && error.contains("app/templates/a.yaml:1"),
        "{error}"
    );
}

use go_template::Data;

use super::{Error, MAX_DEPTH, manifest_head, parse, parse_map};
use crate::values::read_file;

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(unit)
        .collect()
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let clean = "a: |\n  é\n  x\nb: \"it\\'s\"\n";
    let expected = parse_map(br#"{"a": "\u00e9\nx\n", "b": "it's"}"#).unwrap();
    for text in [
        clean.to_owned(),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.trim_end().to_owned(),
    ] {
        assert_eq!(read_file(text.as_bytes()).unwrap(), expected, "{text:?}");
    }
}

#[test]
fn utf16_is_read_or_named() {
    assert_eq!(
        parse(&utf16("[é]", u16::to_le_bytes)).unwrap(),
        vec![Data::from("é")].into()
    );
    assert_eq!(
        read_file(&utf16("a: 1\n", u16::to_be_bytes)).unwrap().len(),
        1
    );
    assert!(matches!(
        read_file(&utf16("a: 1\n", u16::to_le_bytes)),
        Err(Error::Utf16)
    ));
}

#[test]
fn errors_have_helms_words_and_the_files_lines() {
    let error = parse(b"a: 1\nb: c: d\n").unwrap_err().to_string();
    assert_eq!(
        error,
        "error converting YAML to JSON: yaml: line 2: mapping values are not allowed in this context"
    );
    let error = read_file(b"x: 1\n---\na: 1\nb: c: d\n")
        .unwrap_err()
        .to_string();
    assert!(error.contains("line 4"), "{error}");
}

#[test]
fn a_head_is_built_and_the_rest_is_checked() {
    let head =
        manifest_head(b"spec: &m {name: 1.10, annotations: {a: yes}}\nKind: Pod\nmetadata: *m")
            .unwrap();
    assert_eq!(
        [&head.kind, &head.name, &head.annotations["a"]],
        ["Pod", "1.1", "true"]
    );
    for refused in [
        "text",
        "kind: [a]",
        "metadata: {annotations: [a]}",
        "spec: {{a}}",
        "spec: *b",
        "spec: [.inf]",
        "spec: {~: 1}",
        "spec: {<<: 1}",
    ] {
        assert!(manifest_head(refused.as_bytes()).is_err(), "{refused}");
    }
}

#[test]
fn bombs_meet_a_limit() {
    let laughs: String = (1..40)
        .map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1))
        .collect();
    let (open, close) = ("[".repeat(MAX_DEPTH / 2 + 9), "]".repeat(MAX_DEPTH / 2 + 9));
    for (name, text) in [
        ("laughs", format!("a0: &a0 x\n{laughs}")),
        ("brackets", "[".repeat(1 << 20)),
        ("dashes", "- ".repeat(1 << 20)),
        (
            "depth by aliases",
            format!("a: &a {open}{close}\nb: &b {open}*a{close}"),
        ),
    ] {
        let error = parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains("limit"), "{name}: {error}");
    }
    assert!(
        parse(b"&a [*a]")
            .unwrap_err()
            .to_string()
            .contains("contains itself")
    );
}

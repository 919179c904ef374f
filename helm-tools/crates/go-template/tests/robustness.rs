//! Whatever the text, parsing and running it ends in a result or an error.

use std::rc::Rc;
use std::sync::LazyLock;

use go_template::{
    Context, CycleGuard, ErrorKind, Functions, Limit, Map, Object, Rest, Result, Str, Template,
    TemplateSet, Value,
};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

static FUNCTIONS: LazyLock<Functions> = LazyLock::new(|| {
    let mut functions = Functions::default();
    functions
        .add("list", |items: Rest<Value>| items.0)
        .add("set", |map: Map, key: Str, value: Value| {
            map.insert(key, value).map(|()| "")
        })
        .add("include", |cx: &Context<'_>, name: Str, data: Value| {
            cx.execute(&name, data)
        });
    functions
});

fn run(source: impl Into<Str>) -> Result<Str> {
    let _cycles = CycleGuard::default();
    let template = Template::parse("main", source.into(), &FUNCTIONS)?;
    let mut templates = TemplateSet::default();
    templates.add("main", &template);
    let data = [
        ("a", Value::Float(1.5)),
        ("m", Map::default().into()),
        ("s", "é\n".into()),
    ];
    Context::new(&())
        .with_templates(&templates)
        .execute(b"main", Value::Map(data.into_iter().collect()))
}

#[rustfmt::skip]
const WORDS: &[&str] = &[
    ".", ".a", ".m", ".s", ".A.b", "$", "$x", "$x :=", "$x =", "$k, $x :=", "|", "|", "(", ")", ").a", "nil", "true",
    "0", "3", "-1", "1e3", "0x1p-2", "1_0", "2i", "1+2i", "99999999999999999999", "'a'", "'\\xff'", "\"t\"", "\"main\"",
    "\"\\u00e9\\377\"", "`r`", "\"%\"", "\"%+#08.3v\"", "\"%[2]*.[1]*x\"", "\"% #q%U%g%e%b\"", "\"%999999.999999f\"",
    "and", "or", "not", "eq", "lt", "ge", "len", "index", "slice", "call", "print", "printf", "println", "html", "js",
    "urlquery", "list", "set", "include",
];

#[rustfmt::skip]
const OPENINGS: &[&str] = &[
    "", "", "", "printf", "$x :=", "if", "else", "else if", "else with", "with", "range", "break", "continue", "end",
    "template \"t\"", "block \"t\"", "define \"t\"", "/* c */",
];

/// Actions made of the language's own words, closed where they open a block, then cut and spliced.
fn sources() -> impl Strategy<Value = Vec<u8>> {
    use prop::collection::vec;
    use prop::sample::{Index, select};
    let action = (
        select(&["{{", "{{- ", " x{{ "][..]),
        select(OPENINGS),
        vec(select(WORDS), 0..4),
        select(&["}}", " -}}\n"][..]),
    );
    let edit = (
        any::<Index>(),
        0..3_usize,
        vec(
            prop_oneof![any::<u8>(), select(&b"{}-\"`'\\()/* "[..])],
            0..3,
        ),
    );
    (vec(action, 1..4), vec(edit, 0..2)).prop_map(|(actions, edits)| {
        let (mut text, mut ends) = (String::from("{{$x := .}}"), String::new());
        for (open, keyword, words, close) in actions {
            text += &format!("{open}{keyword} {}{close}", words.join(" "));
            if ["if", "with", "range", "block", "define"]
                .iter()
                .any(|block| keyword.starts_with(block))
            {
                ends += "{{.}}{{end}}";
            }
        }
        let mut text = (text + &ends).into_bytes();
        for (at, removed, added) in edits {
            let at = at.index(text.len());
            text.splice(at..(at + removed).min(text.len()), added);
        }
        text
    })
}

#[test]
fn any_text_gives_a_result_or_a_placed_error() {
    let config = ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Default::default()
    };
    let outcome = TestRunner::new(config).run(&sources(), |source| {
        let lines = 1 + source.iter().filter(|&&byte| byte == b'\n').count();
        if let Err(error) = run(source) {
            prop_assert!(
                error.location().is_some_and(|place| place.line <= lines),
                "{error}"
            );
        }
        Ok(())
    });
    assert_eq!(outcome, Ok(()));
}

#[test]
fn each_runaway_names_its_limit() {
    for (source, limit) in [
        ("{{template `main`}}", Limit::Depth),
        ("{{include `main` .}}", Limit::Depth),
        (&format!("{{{{{}", "(".repeat(30_000)), Limit::Depth),
        (&"{{if 1}}".repeat(30_000), Limit::Depth),
        ("{{set .m `self` .m}}{{.m}}", Limit::Nesting),
    ] {
        let error = run(source).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit(limit), "{error}");
    }
}

#[test]
fn deep_values_and_recursion_need_no_large_stack() {
    let work = || {
        let deep = "{{$l := list}}{{range 100000}}{{$l = list $l}}{{end}}{{len $l}}";
        assert_eq!(run(deep).unwrap(), "1");
        let error = run("{{template `main`}}").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit(Limit::Depth));
    };
    std::thread::Builder::new()
        .stack_size(512 << 10)
        .spawn(work)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn a_map_that_contains_itself_is_freed() {
    struct Probe(#[allow(dead_code)] Rc<()>);
    impl Object for Probe {
        fn type_name(&self) -> &'static str {
            "probe"
        }
    }
    let alive = Rc::new(());
    {
        let _cycles = CycleGuard::default();
        let map = Map::from_iter([("probe", Value::object(Probe(alive.clone())))]);
        map.insert("self".into(), map.clone().into()).unwrap();
    }
    assert_eq!(Rc::strong_count(&alive), 1);
}

#[test]
fn strings_are_in_the_order_of_their_bytes() {
    let bytes = |lengths| proptest::collection::vec(0_u8..3, lengths);
    let parts = (bytes(0..24), bytes(0..4), bytes(0..4));
    let config = ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let verdict = TestRunner::new(config).run(&parts, |(start, one, other)| {
        let [one, other] = [one, other].map(|end| [&start[..], &end].concat());
        prop_assert_eq!(Str::from(&one[..]).cmp(&other[..].into()), one.cmp(&other));
        Ok(())
    });
    verdict.unwrap();
}

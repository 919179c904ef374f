//! Whatever the text, parsing and running it ends in a result or an error, within the budget.

use std::sync::LazyLock;
use std::time::Duration;

use go_template::{
    Budget, Cancel, Context, CycleGuard, ErrorKind, Functions, Limit, Limits, Map, Rest, Result,
    Str, Template, TemplateSet, Value,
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

fn run_within(budget: &Budget, source: impl Into<Str>) -> Result<Str> {
    let _cycles = CycleGuard::default();
    let template = Template::parse("main", source.into(), &FUNCTIONS, budget)?;
    let mut templates = TemplateSet::default();
    templates.add("main", &template);
    let data = [
        ("a", Value::Float(1.5)),
        ("m", Map::default().into()),
        ("s", "é\n".into()),
    ];
    Context::new(budget, &())
        .with_templates(&templates)
        .execute(b"main", Value::Map(data.into_iter().collect()))
}

fn small_budget() -> Budget {
    Budget::new(
        Limits {
            steps: 200_000,
            bytes: 1 << 20,
            depth: 300,
            ..Limits::default()
        },
        Cancel::default(),
    )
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
        if let Err(error) = run_within(&small_budget(), source) {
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
        (
            "{{range 100000}}{{range 100000}}{{end}}{{end}}",
            Limit::Steps,
        ),
        (
            "{{$s := `ab`}}{{range 40}}{{$s = print $s $s}}{{end}}",
            Limit::Bytes,
        ),
        ("{{range 100}}{{printf `%99999d` 1}}{{end}}", Limit::Bytes),
        (
            "{{$l := list}}{{range 60}}{{$l = list $l $l}}{{end}}{{$l}}",
            Limit::Steps,
        ),
        ("{{template `main`}}", Limit::Depth),
        ("{{include `main` .}}", Limit::Depth),
        (&format!("{{{{{}", "(".repeat(1000)), Limit::Depth),
        (&"{{if 1}}".repeat(1000), Limit::Depth),
        (&"{{1}}".repeat(100_000), Limit::Bytes),
        ("{{set .m `self` .m}}{{.m}}", Limit::Nesting),
    ] {
        let error = run_within(&small_budget(), source).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit(limit), "{error}");
    }
}

#[test]
fn deep_values_and_recursion_need_no_large_stack() {
    let work = || {
        let deep = "{{$l := list}}{{range 100000}}{{$l = list $l}}{{end}}{{len $l}}";
        assert_eq!(run_within(&Budget::default(), deep).unwrap(), "1");
        let error = run_within(&Budget::default(), "{{template `main`}}").unwrap_err();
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
    let budget = small_budget();
    for _ in 0..5 {
        run_within(&budget, "{{set .m `self` (list .m (printf `%200000d` 1))}}").unwrap();
    }
    assert!(budget.usage().bytes < 700_000, "{:?}", budget.usage());
}

#[test]
fn cancellation_and_the_deadline_stop_a_run() {
    let endless = "{{range 9223372036854775807}}{{end}}";
    let (limits, cancel) = (
        Limits {
            steps: u64::MAX,
            ..Limits::default()
        },
        Cancel::default(),
    );
    let hurried = Budget::new(
        Limits {
            time: Duration::from_millis(20),
            ..limits.clone()
        },
        Cancel::default(),
    );
    assert_eq!(
        run_within(&hurried, endless).unwrap_err().kind(),
        ErrorKind::Limit(Limit::Time)
    );

    let budget = Budget::new(limits, cancel.clone());
    let canceller = std::thread::spawn(move || cancel.cancel());
    assert_eq!(
        run_within(&budget, endless).unwrap_err().kind(),
        ErrorKind::Limit(Limit::Cancelled)
    );
    canceller.join().unwrap();
}

//! `--set` and its kin, and values files: the same values as in Helm, or a refusal from both.

use anyhow::Result;
use go_template::Data;
use helm_render::chart::File;
use helm_render::values::{UserValues, ValuesError};

use super::helm;

const BASE: &str = "text: t\nlist: [1, {k: v}, [2], null]\nmap: {k: v}\nnothing: null\n";

#[rustfmt::skip]
const ARGUMENTS: &[(&str, &str)] = &[
    ("--set", "a=1,b=-2,c=007,d=1.5,e=TRUE,f=Null,g=,h=0,i=+3,j=99999999999999999999,k=-0"),
    ("--set", r"a\.b=c\,d,e.f.g=h=i,j=\\,k=x\"),
    ("--set", "a={1,b,null},c={},d={x}e=1,"),
    ("--set", "a[2]=x,b[0][1]=y,c[1].d=z,c[0].e[0]=1,f[0]={p,q}"),
    ("--set", "list[0].a=1,list[1].b=2,list[2][1]=3,list[3][0]=4,list[5]=6,map.n=1,text=u"),
    ("--set", "a[0]="), ("--set", "a.b="), ("--set", "=1"), ("--set", ".a=1"), ("--set", ""), ("--set", " a = 1"),
    ("--set", "a"), ("--set", "a,b=1"), ("--set", "a=1,,b=2"), ("--set", "a={1"), ("--set", "a."), ("--set", "a..b=1"),
    ("--set", "a[x]=1"), ("--set", "a[-1]=1"), ("--set", "a[65537]=1"), ("--set", "a[0]b=1"), ("--set", "a[0"),
    ("--set", "text.a=1"), ("--set", "text[0]=1"), ("--set", "map[0]=1"), ("--set", "list.a=1"),
    ("--set", "nothing.a=1"), ("--set", "list[0][0]=1"),
    ("--set", "a[0].b="), ("--set", "a[0].b=1,a[0].c="), ("--set", "a[0].b=,c=1"), ("--set", "a[0].b[0]="), ("--set", "a[1][0].b="),
    ("--set", "list[0].a="), ("--set", "list[1].a.b="), ("--set", "list[9].a="), ("--set", "a[0]"), ("--set", "a.b[0]."), ("--set", "list[3]"),
    ("--set-literal", r"a,b\.c[1].d={x,y}\,e=null"), ("--set-literal", "a[0].b="), ("--set-literal", "a"), ("--set-literal", "text.a=1"),
    ("--set-string", "a=1,b=true,c=null,d={1,2},e[0]=3"),
    ("--set-json", r#"a=1,b={"c":[1,null]} , d="x,y",e=,f[1]=true,g= "#),
    ("--set-json", r#" {"map":{"n":2},"list":null}"#),
    ("--set-json", "a=nope"), ("--set-json", "{"),
    ("-f", "a: 1\n---\na: {b: 1}\n--- # note\n---\na: {c: 2}\nmap: {k: null}"),
    ("-f", "--- a: 1"), ("-f", "a: |\n  x\n----\n"), ("-f", "a: 1\n...\nb: 2\n"), ("-f", "- a"), ("-f", "# only a note"),
    ("-f", "\u{feff}---\r\na: |\r\n  x\r\n  y"), ("-f", "a: &x 1\n---\nb: *x\n"),
];

fn ours(flag: &str, argument: &str) -> Result<Data, ValuesError> {
    let mut values = UserValues::default();
    values.add_file(BASE.as_bytes())?;
    match flag {
        "--set" => values.set(argument)?,
        "--set-string" => values.set_string(argument)?,
        "--set-literal" => values.set_literal(argument)?,
        "--set-json" => values.set_json(argument)?,
        _ => values.add_file(argument.as_bytes())?,
    }
    Ok(helm::with_floats(&values.into_table().into()))
}

#[test]
#[ignore = "needs helm"]
fn arguments_set_what_they_set_in_helm() -> Result<()> {
    let mut differences = Vec::new();
    for &(flag, argument) in ARGUMENTS {
        let files = [
            File::new("Chart.yaml", helm::chart_yaml("c")),
            File::new("templates/t.yaml", helm::report("toJson .Values")),
            File::new("base.yaml", BASE),
            File {
                name: "given.yaml".to_owned(),
                data: argument.into(),
            },
        ];
        let given = if flag == "-f" { "given.yaml" } else { argument };
        let helms = match helm::reports(&files, &["-f", "base.yaml", flag, given])? {
            Ok(reports) => Ok(Data::from(helm::table(&reports[0])?)),
            Err(error) => Err(error),
        };
        let ours = ours(flag, argument);
        if ours.as_ref().ok() != helms.as_ref().ok() {
            differences.push(format!(
                "{flag} {argument:?}\n  ours: {ours:?}\n  Helm: {helms:?}"
            ));
        }
    }
    helm::expect_none(&differences, ARGUMENTS.len() as u64)
}

//! Writes random templates: mostly well typed, with enough mistakes to reach Go's odd corners.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// The values that generated templates read.
pub(super) const VALUES: &str = r#"
text: hello wörld
empty: ""
zero: 0
count: 3
big: 20190612073634
ratio: -1.5
tiny: 0.00001234
"yes": true
"no": false
nothing: null
list: [b, 2, null, [x], {k: v}, true]
words: [pear, apple, "", fig]
none: []
map: {b: 1, a: "x", Z: null, inner: {deep: [1, 2]}}
bare: {}
"#;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Text,
    Int,
    Float,
    Bool,
    List,
    Map,
    Nil,
}

use Kind::{Bool, Float, Int, List, Map, Nil, Text};

const KINDS: &[Kind] = &[Text, Text, Text, Int, Int, Float, Bool, List, Map, Nil];

impl Kind {
    #[rustfmt::skip]
    fn leaves(self) -> &'static [&'static str] {
        match self {
            Text => &[
                r#""""#, r#""a""#, r#""a b""#, r#""é世\U0001F600""#, r#""\t\n\x00\x7f""#, r#""\xff\303""#,
                r#""<a href='x'>&=\"\\""#, "`raw\\n\"`", "`}}`", r#""\u00a0\u00ad\u2028""#, r#""12""#,
                r#""<no value>""#, "$.Values.text", "$.Values.empty", "$.Release.Name", "$.Chart.Name",
                "$.Capabilities.KubeVersion.Minor", r#"($.Files.Get "data.txt")"#,
            ],
            Int => &[
                "0", "1", "2", "3", "-1", "+7", "017", "0x1F", "0b101", "0o17", "1_000", "'a'", r"'\n'",
                "'世'", "1114112", "9223372036854775807", "-9223372036854775808", "$.Release.Revision",
                "(int64 5)", r#"(index "abc" 1)"#,
            ],
            Float => &[
                "0.0", "1.0", "-0.0", ".5", "2.5", "1e3", "1e6", "1e21", "123456.789", "1e-5", "0x1p-25",
                "5e-324", "9.9999", "1.7976931348623157e308", "$.Values.zero", "$.Values.count",
                "$.Values.big", "$.Values.ratio", "$.Values.tiny", r#"(float64 "-Inf")"#,
                r#"(float64 "NaN")"#, "2i", "1.5-2i",
            ],
            Bool => &["true", "false", "$.Values.yes", "$.Values.no", "$.Release.IsInstall"],
            List => &[
                "$.Values.list", "$.Values.words", "$.Values.none", "(until 3)", r#"(splitList "," "a,b")"#,
                r#"($.Files.GetBytes "data.txt")"#, r#"($.Files.Lines "data.txt")"#, "list",
            ],
            Map => &[
                "$.Values.map", "$.Values.bare", "$.Values.map.inner", "dict", r#"(split "," "a,b")"#,
                "$.Release", "$.Chart.Annotations", "$.Files", "$.Capabilities.KubeVersion",
            ],
            Nil => &["$.Values.nothing", "$.Values.missing", "$.Values.map.Z", "($.Values.missing).deeper", "nil"],
        }
    }

    /// Functions that give this kind, with their parameters; `None` takes any kind.
    #[rustfmt::skip]
    fn functions(self) -> &'static [(&'static str, &'static [Option<Kind>])] {
        const TEXT: Option<Kind> = Some(Text);
        const INT: Option<Kind> = Some(Int);
        const FLOAT: Option<Kind> = Some(Float);
        const LIST: Option<Kind> = Some(List);
        const MAP: Option<Kind> = Some(Map);
        match self {
            Text => &[
                ("print", &[None, None, None]), ("println", &[None, None]), ("html", &[None]),
                ("js", &[None, None]), ("urlquery", &[None]), ("quote", &[None]), ("toString", &[None]),
                ("typeOf", &[None]), ("kindOf", &[None]), ("trim", &[TEXT]), ("trunc", &[INT, TEXT]),
                ("default", &[TEXT, None]), ("toJson", &[None]), ("toYaml", &[None]), ("cat", &[None, None]),
                ("join", &[TEXT, LIST]), ("include \"shown\"", &[None]), ("tpl \"<{{ . }}|{{ kindOf . }}>\"", &[None]),
                ("or", &[None, TEXT]),
            ],
            Int => &[("len", &[TEXT]), ("len", &[LIST]), ("len", &[MAP]), ("add", &[INT, INT]), ("int", &[FLOAT])],
            Float => &[("float64", &[INT]), ("floor", &[FLOAT])],
            Bool => &[
                ("eq", &[TEXT, TEXT, TEXT]), ("eq", &[INT, INT]), ("eq", &[None, Some(Nil)]), ("ne", &[FLOAT, FLOAT]),
                ("lt", &[TEXT, TEXT]), ("le", &[INT, INT]), ("gt", &[FLOAT, FLOAT]), ("ge", &[INT, INT]),
                ("not", &[None]), ("empty", &[None]), ("hasKey", &[MAP, TEXT]), ("and", &[None, None]),
                ("or", &[None, None, None]),
            ],
            List => &[("list", &[None, None]), ("append", &[LIST, None]), ("compact", &[LIST])],
            Map => &[("dict \"a\"", &[None]), ("dict \"b\" 1 \"a\"", &[MAP]), ("omit", &[MAP, TEXT])],
            Nil => &[("index", &[MAP, TEXT]), ("first", &[LIST]), ("and", &[None, Some(Nil)])],
        }
    }
}

/// The definition that generated templates call.
pub(super) const HELPERS: &str = r#"{{ define "shown" }}[{{ . }}|{{ $ | kindOf }}]{{ end }}"#;

pub(super) struct Generator {
    rng: StdRng,
    seed: u64,
    out: String,
    variables: Vec<(&'static str, Kind)>,
    loops: usize,
    blocks: usize,
}

impl Generator {
    /// The template for `seed`. Those of different seeds define different names.
    pub(super) fn template(seed: u64) -> String {
        let rng = StdRng::seed_from_u64(seed);
        let mut generator = Self {
            rng,
            seed,
            out: String::new(),
            variables: Vec::new(),
            loops: 0,
            blocks: 0,
        };
        generator.nodes(2);
        if generator.chance(6) {
            generator.damage();
        }
        generator.out
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.random_ratio(percent, 100)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).expect("there are choices")
    }

    /// Drops or adds one character, to try the reader.
    fn damage(&mut self) {
        let at = self
            .out
            .floor_char_boundary(self.rng.random_range(0..self.out.len()));
        if self.chance(50) {
            self.out.remove(at);
        } else {
            let extra = self.pick(b" .,|()-$\"`'=:{}\n1_e/*");
            self.out.insert(at, extra.into());
        }
    }

    fn action(&mut self, body: &str) {
        let open = self.pick(&["{{", "{{ ", "{{ ", "{{- ", "{{-\n  "]);
        let close = self.pick(&["}}", " }}", " }}", " -}}", "\t\r\n-}}"]);
        let after = self.pick(&["", "", " ", "\n", " x ", "\n\t-", "\u{a0} "]);
        self.out += &format!("{open}{body}{close}{after}");
    }

    fn nodes(&mut self, depth: usize) {
        let outer = self.variables.len();
        for _ in 0..self.rng.random_range(1..=3) {
            self.node(depth);
        }
        self.variables.truncate(outer);
    }

    fn node(&mut self, depth: usize) {
        let kind = self.pick(KINDS);
        let body = match self.rng.random_range(0..if depth == 0 { 10 } else { 15 }) {
            0..=2 => self.pipeline(kind, 2),
            3..=5 => self.printf(1),
            6 | 7 => self.binding(kind),
            8 if self.loops > 0 => self.pick(&["break", "continue"]).to_owned(),
            8 => {
                let comment = self.pick(&["{{/* a }} */}}", " {{- /* b\n*/ -}} "]);
                return self.out.push_str(comment);
            }
            9 => format!("template \"shown\" {}", self.pipeline(kind, 1)),
            10 | 11 => return self.branch(depth),
            12 | 13 => return self.range(depth),
            _ => return self.block(),
        };
        self.action(&body);
    }

    fn binding(&mut self, kind: Kind) -> String {
        if let Some(&(name, kind)) = self.variables.choose(&mut self.rng)
            && self.chance(50)
        {
            return format!("{name} = {}", self.pipeline(kind, 1));
        }
        let (name, value) = (
            self.pick(&["$a", "$b", "$_", "$é1"]),
            self.pipeline(kind, 1),
        );
        self.variables.push((name, kind));
        format!("{name}{}{value}", self.pick(&[" := ", ":="]))
    }

    fn branch(&mut self, depth: usize) {
        let (keyword, outer) = (self.pick(&["if", "with"]), self.variables.len());
        for arm in 0..self.rng.random_range(1..=2) {
            let kind = self.pick(KINDS);
            let condition = if self.chance(20) {
                self.binding(kind)
            } else {
                self.pipeline(kind, 1)
            };
            self.action(&format!(
                "{}{keyword} {condition}",
                if arm == 0 { "" } else { "else " }
            ));
            self.nodes(depth - 1);
        }
        self.finish(depth, outer);
    }

    fn range(&mut self, depth: usize) {
        let outer = self.variables.len();
        // Never a computed integer, which could be enormous.
        let items = match self.pick(&[List, List, Map, Map, Nil, Int]) {
            Int => self
                .pick(&["0", "2", "-1", "(int64 2)", "1.0", "\"ab\""])
                .to_owned(),
            kind => self.pick(kind.leaves()).to_owned(),
        };
        let names = self.pick(&[&[][..], &["$v"], &["$k", "$v"]]);
        let declaration = if names.is_empty() {
            String::new()
        } else {
            format!("{} := ", names.join(", "))
        };
        self.variables.extend(names.iter().map(|name| (*name, Nil)));
        self.action(&format!("range {declaration}{items}"));
        self.loops += 1;
        self.nodes(depth - 1);
        self.loops -= 1;
        self.finish(depth, outer);
    }

    fn finish(&mut self, depth: usize, outer: usize) {
        if self.chance(40) {
            self.action("else");
            self.nodes(depth - 1);
        }
        self.action("end");
        self.variables.truncate(outer);
    }

    fn block(&mut self) {
        self.blocks += 1;
        self.action(&format!("block \"block {} {}\" $", self.seed, self.blocks));
        let outer = (
            std::mem::take(&mut self.variables),
            std::mem::take(&mut self.loops),
        );
        self.nodes(0);
        (self.variables, self.loops) = outer;
        self.action("end");
    }

    fn pipeline(&mut self, kind: Kind, depth: usize) -> String {
        if depth == 0 || self.chance(35) {
            return self.operand(kind, 0);
        }
        let (name, parameters) = self.pick(kind.functions());
        let mut arguments: Vec<_> = parameters
            .iter()
            .map(|parameter| {
                let any = self.pick(KINDS);
                self.operand(parameter.unwrap_or(any), depth - 1)
            })
            .collect();
        if self.chance(1) {
            arguments.pop();
        }
        match arguments.pop() {
            Some(last) if self.chance(35) => format!("{last} | {name} {}", arguments.join(" ")),
            last => format!(
                "{name} {} {}",
                arguments.join(" "),
                last.unwrap_or_default()
            ),
        }
    }

    fn operand(&mut self, kind: Kind, depth: usize) -> String {
        let kind = if self.chance(2) {
            self.pick(KINDS)
        } else {
            kind
        };
        let variable = self
            .variables
            .iter()
            .rfind(|(_, declared)| *declared == kind)
            .copied();
        let operand = match variable {
            Some((name, _)) if self.chance(60) => name.to_owned(),
            _ if depth > 0 && self.chance(50) => format!("({})", self.pipeline(kind, depth)),
            // The top dot holds a pointer, whose address Helm would print.
            _ if kind == Nil && self.loops > 0 && self.chance(50) => {
                self.pick(&["$v", "$k", ".k", "$v.k"]).to_owned()
            }
            _ => self.pick(kind.leaves()).to_owned(),
        };
        if matches!(kind, Map | Nil) && self.chance(10) {
            format!("{operand}.a")
        } else {
            operand
        }
    }

    fn printf(&mut self, depth: usize) -> String {
        let (mut format, mut arguments) = (String::new(), String::new());
        for _ in 0..self.rng.random_range(1..=3) {
            let kind = self.pick(KINDS);
            format.push('%');
            while self.chance(35) {
                format.push(self.pick(b"#0+- ").into());
            }
            for (percent, parts) in [
                (35, &["1", "6", "12", "*", "[1]*"][..]),
                (30, &[".", ".0", ".1", ".3", ".17", ".*"]),
                (4, &["[1]", "[2]", "[9]", "[x]", "["]),
            ] {
                if self.chance(percent) {
                    let part = self.pick(parts);
                    format += part;
                    arguments += if part.ends_with('*') {
                        self.pick(&[" 5", " -4", " 0", " 1.5"])
                    } else {
                        ""
                    };
                }
            }
            let verbs: &[u8] = match kind {
                _ if self.chance(15) => b"vTtdsqfxcUwz%!",
                Text => b"vsqxX",
                Int => b"vdboOxXcqU",
                Float => b"vbeEfFgGxX",
                _ => b"vvvsdq",
            };
            format.extend([char::from(self.pick(verbs)), '|']);
            if !self.chance(3) {
                arguments += &format!(" {}", self.operand(kind, depth));
            }
        }
        format!(
            "printf \"{format}{}\"{arguments}",
            self.pick(&["", "", "", "", "", "", "", "%"])
        )
    }
}

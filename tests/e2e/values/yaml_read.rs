//! Generated YAML texts: the same values as Helm reads, or a refusal from both.

use std::ops::Range;

use anyhow::Result;
use helm_render::yaml;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::helm;
use super::yaml_write::SCALARS;

const TAGS: &[&str] = &[
    "!!str",
    "!!str",
    "!!float",
    "!!int",
    "!!bool",
    "!!null",
    "!!timestamp",
    "!own",
    "!",
];
const QUOTED: &[&str] = &[
    r#""a\tb\u00e9\x41\N\\/""#,
    r#""\/""#,
    r#""it\'s \\' here\'""#,
    r#""\q""#,
    "'it''s'",
    "''",
    "\"two\n        lines \\\n        joined\"",
    "!!binary aGk/Pv8=",
    ".inf",
    "<<",
];
/// Slips of the hand, put in at any place.
const SLIPS: &[&str] = &[
    " ", "\t", "\n", ": ", " #", "- ", "\"", "'", "&", "*", "\n---\n", "\n...\n", "%", "\u{1}",
];

struct Generator {
    rng: StdRng,
    /// Each anchor's name, and whether it is a map.
    anchors: Vec<(String, bool)>,
}

impl Generator {
    fn document(seed: u64) -> String {
        let mut generator = Self {
            rng: StdRng::seed_from_u64(seed),
            anchors: Vec::new(),
        };
        let opening = generator.pick(&[
            "",
            "",
            "",
            "",
            "---\n",
            "\u{feff}",
            "# note\n",
            "%YAML 1.1\n---\n",
        ]);
        let mut text = format!("{opening}{}", &generator.mapping("", 3)[1..]);
        text += generator.pick(&["\n", "\n", "", "\n\n", "\n---\nsecond: 1\n"]);
        if generator.rng.random_ratio(1, 6) {
            let at = text.ceil_char_boundary(generator.rng.random_range(1..text.len()));
            text.insert_str(at, generator.pick(SLIPS));
        }
        if generator.rng.random_ratio(1, 8) {
            text.replace('\n', "\r\n")
        } else {
            text
        }
    }

    fn pick(&mut self, from: &[&'static str]) -> &'static str {
        from.choose(&mut self.rng).copied().unwrap_or_default()
    }

    fn scalar(&mut self) -> String {
        let plain = self.pick(SCALARS);
        match self.rng.random_range(0..40) {
            0 => format!("{} {plain}", self.pick(TAGS)),
            1..=3 => self.pick(QUOTED).to_owned(),
            4..=5 => format!("\"{plain}\""),
            6..=9 => self.alias(false).unwrap_or_else(|| "word".to_owned()),
            _ => plain.to_owned(),
        }
    }

    fn alias(&mut self, must_be_map: bool) -> Option<String> {
        let fitting: Vec<_> = self
            .anchors
            .iter()
            .filter(|(_, is_map)| *is_map || !must_be_map)
            .collect();
        fitting
            .choose(&mut self.rng)
            .map(|(name, _)| format!("*{name} "))
    }

    /// Keys of different types that become one string would leave Helm's result to chance.
    fn key(&mut self) -> &'static str {
        self.pick(&[
            "a",
            "a",
            "b",
            "c",
            "d e",
            "'f'",
            "1",
            "0x10",
            "2.50",
            "1e7",
            "yes",
            "off",
            "2001-01-01",
        ])
    }

    fn mapping(&mut self, indent: &str, depth: u32) -> String {
        let mut text = String::new();
        for _ in 0..self.rng.random_range(1..4) {
            text += &match (
                self.rng.random_range(0..6),
                self.alias(true),
                self.alias(true),
            ) {
                (0, Some(one), _) => format!("\n{indent}<<: {one}"),
                (1, Some(one), Some(other)) => format!("\n{indent}<<: [{one}, {other}]"),
                _ => format!("\n{indent}{}: {}", self.key(), self.node(indent, depth)),
            };
        }
        text
    }

    fn node(&mut self, outer: &str, depth: u32) -> String {
        let indent = format!("{outer}{}", self.pick(&["  ", "  ", " ", "    "]));
        let kind = self.rng.random_range(if depth == 0 { 0..8 } else { 0..13 });
        let text = match kind {
            0..=4 => self.scalar() + self.pick(&["", "", "", " # note"]),
            5 => format!(
                "[{}, x, {{{}: {} }}]",
                self.scalar(),
                self.key(),
                self.scalar()
            ),
            6 => format!("several\n{indent}lines\n\n{indent}of text"),
            7 => {
                let header = self.pick(&["|", ">", "|-", ">-", "|+", ">+", "|1"]);
                let last = self.pick(&["", "\n", " "]);
                format!("{header}\n{indent}one\n{indent}# two\n\n{indent}  three{last}")
            }
            8..=9 => (0..2)
                .map(|_| format!("\n{indent}- {}", self.node(&indent, depth - 1)))
                .collect(),
            _ => self.mapping(&indent, depth - 1),
        };
        if text.starts_with('*') || !self.rng.random_ratio(1, 4) {
            return text;
        }
        let name = format!("n{}", self.anchors.len());
        self.anchors.push((name.clone(), kind >= 10));
        format!("&{name} {text}")
    }
}

fn compare(seeds: Range<u64>) -> Result<()> {
    let (mut differences, mut refused) = (Vec::new(), 0);
    for batch in seeds.clone().collect::<Vec<_>>().chunks(2000) {
        let texts: Vec<_> = batch
            .iter()
            .map(|seed| Generator::document(*seed))
            .collect();
        let answers = helm::evaluate(
            "fromYaml . | toJson",
            texts.iter().map(|t| t.as_str().into()).collect(),
        )?;
        for (text, answer) in texts.iter().zip(answers) {
            let (ours, helms) = (yaml::parse_map(text.as_bytes()), helm::table(&answer)?);
            let helm_refused = helms.contains_key(&b"Error"[..]);
            refused += u64::from(helm_refused);
            if ours.as_ref().ok() != (!helm_refused).then_some(&helms) {
                differences.push(format!("{text:?}\n  ours: {ours:?}\n  Helm: {helms:?}"));
            }
        }
    }
    println!("Helm refused {refused} texts");
    helm::expect_none(&differences, seeds.end - seeds.start)
}

#[test]
#[ignore = "needs helm"]
fn generated_texts_are_read_as_helm_reads_them() -> Result<()> {
    compare(0..1000)
}

mod opt_in {
    #[test]
    #[ignore = "needs helm; takes long"]
    fn ten_thousand_texts_are_read_as_helm_reads_them() -> anyhow::Result<()> {
        super::compare(1000..11_000)
    }
}

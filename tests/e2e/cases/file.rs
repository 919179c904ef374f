//! The format of the files under tests/cases; see the README there.

use std::fs;
use std::path::PathBuf;

use workspace_tests::process::workspace_root;
use workspace_tests::renderer::{Renderer, visible};

const OUTPUT: &str = "\n--- output\n";
const ERROR: &str = "\n--- error\n";

pub(super) struct CaseFile {
    pub(super) path: PathBuf,
    /// The comment before the first case.
    preamble: String,
    pub(super) cases: Vec<Case>,
}

pub(super) struct Case {
    /// The title line and all that the author wrote under it.
    pub(super) input: String,
    /// The output, or the error; `None` until it is recorded.
    pub(super) expected: Option<Result<String, String>>,
}

/// The files in the folders of tests/cases. `CASES=word` keeps those with it in the path.
pub(super) fn load() -> Vec<CaseFile> {
    let list = |folder: PathBuf| {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
    };
    let folders = list(workspace_root().join("tests/cases"));
    let filter = std::env::var("CASES").unwrap_or_default();
    let mut paths: Vec<_> = folders
        .flat_map(list)
        .filter(|path| path.to_string_lossy().contains(&filter))
        .collect();
    paths.sort();
    assert!(!paths.is_empty(), "there are no case files");
    paths.into_iter().map(CaseFile::read).collect()
}

impl CaseFile {
    fn read(path: PathBuf) -> Self {
        let text = format!("\n{}", fs::read_to_string(&path).unwrap());
        let mut parts = text.split("\n=== ");
        let preamble = parts.next().unwrap().trim().to_owned();
        Self {
            path,
            preamble,
            cases: parts.map(Case::read).collect(),
        }
    }

    pub(super) fn write(&self) {
        let cases = self.cases.iter().map(|case| match &case.expected {
            Some(Ok(output)) => format!("=== {}{OUTPUT}{output}\n", case.input),
            Some(Err(error)) => format!("=== {}{ERROR}{error}\n", case.input),
            None => format!("=== {}\n", case.input),
        });
        let preamble = (!self.preamble.is_empty()).then(|| format!("{}\n", self.preamble));
        fs::write(
            &self.path,
            preamble
                .into_iter()
                .chain(cases)
                .collect::<Vec<_>>()
                .join("\n"),
        )
        .unwrap();
    }
}

impl Case {
    fn read(text: &str) -> Self {
        let text = text.trim_end();
        let (input, expected) = match (text.split_once(OUTPUT), text.split_once(ERROR)) {
            (Some((input, output)), _) => (input, Some(Ok(output.to_owned()))),
            (_, Some((input, error))) => (input, Some(Err(error.to_owned()))),
            _ => (text, None),
        };
        Self {
            input: input.to_owned(),
            expected,
        }
    }

    pub(super) fn run(&self, renderer: Renderer) -> Result<String, String> {
        let mut sections = self
            .input
            .split("\n--- ")
            .map(|section| section.split_once('\n').unwrap_or((section, "")));
        let (_title, template) = sections.next().unwrap();
        let (mut files, mut flags) = (Vec::new(), Vec::new());
        for (header, body) in sections {
            match header.split_once(' ') {
                Some(("file", path)) => files.push((path.to_owned(), format!("{body}\n"))),
                Some(("flags", words)) => flags.extend(split_words(words)),
                _ => panic!("unknown section `--- {header}` in {}", self.input),
            }
        }
        let outcome = if files.is_empty() && flags.is_empty() {
            renderer.templates(&[template.to_owned()]).remove(0)
        } else {
            if !template.trim().is_empty() {
                files.push(("templates/case.yaml".to_owned(), format!("{template}\n")));
            }
            renderer.chart(&files, &flags)
        };
        outcome.map(|output| visible(&output)).map_err(|error| {
            let mut causes = error
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with("Use --debug"));
            visible(causes.next_back().unwrap_or_default().as_bytes())
        })
    }
}

/// Splits at spaces, except between single quotes.
fn split_words(text: &str) -> Vec<String> {
    let mut quoted = false;
    let words = text.split(|c| {
        quoted ^= c == '\'';
        c == ' ' && !quoted
    });
    words
        .filter(|word| !word.is_empty())
        .map(|word| word.replace('\'', ""))
        .collect()
}

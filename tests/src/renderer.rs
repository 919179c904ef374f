//! Runs `template` with Helm or with `helm-tools`, on small charts made for the occasion.

use std::fs;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::process;

/// How many templates share one run. A failing one costs another run of its batch.
const BATCH: usize = 24;
const CHART_YAML: &str = "apiVersion: v2\nname: case\nversion: 0.1.0\n";

/// What was printed, or else the error.
pub type Outcome = Result<Vec<u8>, String>;

/// A program with a `template` command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renderer {
    /// The `helm` on PATH.
    Helm,
    /// `helm-tools`.
    Ours,
}

impl Renderer {
    /// Renders the chart made of `files`, from inside its directory. Chart.yaml is optional.
    pub fn chart(self, files: &[(String, String)], flags: &[String]) -> Outcome {
        let scratch = tempfile::tempdir().expect("a temporary directory");
        let root = scratch.path().join("case");
        let defaults = [("Chart.yaml".to_owned(), CHART_YAML.to_owned())];
        for (name, content) in defaults.iter().chain(files) {
            let path = root.join(name);
            fs::create_dir_all(path.parent().expect("a file has a directory"))
                .expect("the directory can be made");
            fs::write(path, content).expect("the file can be written");
        }
        let mut command = match self {
            Self::Helm => Command::new("helm"),
            Self::Ours => Command::new(process::program("helm-tools")),
        };
        command.current_dir(root).env("TZ", "UTC");
        let output = command
            .args(["template", "release-name", ".", "--namespace", "default"])
            .args(flags)
            .output();
        let output = output.unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"));
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(1) => Err(errors),
            _ => panic!(
                "{self:?} crashed with {}: {errors}\n{files:?}",
                output.status
            ),
        }
    }

    /// What each template prints, which need not be YAML. Many share one chart, so they must
    /// not define the same name or change `.Values`.
    pub fn templates(self, templates: &[String]) -> Vec<Outcome> {
        templates
            .chunks(BATCH)
            .flat_map(|batch| self.batch(batch))
            .collect()
    }

    fn batch(self, templates: &[String]) -> Vec<Outcome> {
        let name = |index: usize| format!("templates/_{index}.tpl");
        let mut outcomes: Vec<Outcome> = vec![Ok(Vec::new()); templates.len()];
        loop {
            let pending: Vec<usize> = (0..templates.len())
                .filter(|&index| outcomes[index].is_ok())
                .collect();
            if pending.is_empty() {
                return outcomes;
            }
            let mut files: Vec<_> = pending
                .iter()
                .map(|&index| (name(index), templates[index].clone()))
                .collect();
            let line = |&index: &usize| {
                format!("#>{{{{ include \"case/{}\" . | b64enc }}}}\n", name(index))
            };
            files.push((
                "templates/all.yaml".to_owned(),
                pending.iter().map(line).collect(),
            ));
            match self.chart(&files, &[]) {
                Ok(printed) => {
                    let printed = String::from_utf8_lossy(&printed);
                    let lines: Vec<_> = printed
                        .lines()
                        .filter_map(|line| line.strip_prefix("#>"))
                        .collect();
                    assert_eq!(lines.len(), pending.len(), "{self:?} printed:\n{printed}");
                    for (index, line) in pending.into_iter().zip(lines) {
                        outcomes[index] =
                            Ok(BASE64_STANDARD.decode(line).expect("b64enc writes base 64"));
                    }
                    return outcomes;
                }
                Err(error) if templates.len() == 1 => return vec![Err(error)],
                Err(error) => match pending
                    .into_iter()
                    .find(|&index| error.contains(&name(index)))
                {
                    Some(failed) => outcomes[failed] = Err(error),
                    // Helm names only the outermost template when one calls `fail`.
                    None => {
                        return templates
                            .chunks(templates.len().div_ceil(2))
                            .flat_map(|half| self.batch(half))
                            .collect();
                    }
                },
            }
        }
    }
}

/// `bytes` as text that shows everything: control characters and bytes that are not UTF-8 as
/// `\xNN`, and a `¶` after final white space.
pub fn visible(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '\n' | '\t' => text.push(c),
                _ if c.is_ascii_control() => text += &format!("\\x{:02x}", u32::from(c)),
                _ => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    if text.is_empty() || text.ends_with(char::is_whitespace) {
        text.push('¶');
    }
    text
}

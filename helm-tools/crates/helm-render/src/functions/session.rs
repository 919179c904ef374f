//! What the functions of one render share.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use go_template::{Context, Data, Str, Template, clip};

use crate::problem::{Problem, ProblemKind};
use crate::render::Options;
use crate::trace::Recorder;
use crate::yaml::Document;

/// A chart that fails in a loop is reported this many times, and no more.
const MAX_WARNINGS: usize = 200;
const MAX_WARNING_CHARS: usize = 4096;
/// How much of what templates read as YAML stays parsed. Each text counts at least a kibibyte.
const MAX_DOCUMENT_BYTES: usize = 8 << 20;

/// The state of one render.
#[derive(Default)]
pub(crate) struct Session {
    lenient: bool,
    pub(super) seed: u64,
    random: Cell<bool>,
    warnings: RefCell<Vec<Problem>>,
    pub(crate) recorder: Option<Recorder>,
    /// What `lookup` searches.
    pub(super) installed: Arc<Vec<Data>>,
    /// The texts that `tpl` has parsed.
    pub(super) parsed: RefCell<HashMap<Str, Rc<Template>>>,
    documents: RefCell<Vec<Arc<Document>>>,
    document_bytes: Cell<usize>,
    /// How many times each name is being included right now.
    pub(super) including: RefCell<HashMap<Str, usize>>,
}

impl Session {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            lenient: options.lenient,
            seed: options.seed,
            recorder: options.trace.then(Recorder::default),
            installed: options.installed.clone(),
            ..Self::default()
        }
    }

    /// The session of the render that calls a function.
    ///
    /// # Panics
    /// If the context was not made with a `Session` as its state.
    pub(crate) fn of<'a>(cx: &Context<'a>) -> &'a Self {
        cx.state().expect("chart functions run in a session")
    }

    /// Records that the output will differ from one render to the next.
    pub(crate) fn note_random(&self) {
        self.random.set(true);
    }

    pub(crate) fn is_random(&self) -> bool {
        self.random.get()
    }

    pub(crate) fn is_lenient(&self) -> bool {
        self.lenient
    }

    /// Keeps `problem` as a warning if the render may go on from it, and else fails with it.
    pub(crate) fn report(&self, mut problem: Problem) -> Result<(), Problem> {
        if matches!(problem.kind, ProblemKind::Limit(_)) || (problem.is_refusal() && !self.lenient)
        {
            return Err(problem);
        }
        problem.message = clip(&problem.message, MAX_WARNING_CHARS).into_owned();
        let mut warnings = self.warnings.borrow_mut();
        if warnings.len() >= MAX_WARNINGS {
            problem = Problem::new(
                problem.kind,
                format_args!("more than {MAX_WARNINGS} problems; the rest are left out"),
            );
        }
        let same = |earlier: &Problem| {
            earlier.message == problem.message
                && earlier.path == problem.path
                && earlier.kind == problem.kind
        };
        if !warnings.iter().any(same) {
            warnings.push(problem);
        }
        Ok(())
    }

    /// `text` as a document, which this render and the next need not parse again.
    pub(super) fn document(&self, text: Str) -> Arc<Document> {
        self.document_bytes
            .update(|bytes| bytes + text.len().max(1024));
        let document = Document::of(text);
        if self.document_bytes.get() <= MAX_DOCUMENT_BYTES {
            self.documents.borrow_mut().push(document.clone());
        }
        document
    }

    pub(crate) fn take_documents(&self) -> Vec<Arc<Document>> {
        self.documents.take()
    }

    pub(crate) fn take_warnings(&self) -> Vec<Problem> {
        self.warnings.take()
    }

    /// The path of the value that the templates asked for last, if the render is traced.
    pub(crate) fn latest_read(&self) -> Option<String> {
        Some(self.recorder.as_ref()?.last_read()?.to_string())
    }
}

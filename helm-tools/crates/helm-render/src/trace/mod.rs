//! A record of how a render got from its values to its text.
//!
//! Each computed value is a [`Node`] that names the nodes that it was made from, so any part of
//! the output can be followed back to the values, and to the lines and branches on the way.

mod calls;
mod changes;
mod recorder;

use std::ops::{Index, Range};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
pub use go_template::Tag;
use go_template::{Data, Str, Table};

pub(crate) use self::recorder::Recorder;
use crate::values::{Step, ValuePath};

/// The tag of what does not depend on the values.
pub const NOTHING: Tag = 0;
/// The tag of the top chart's `.Values`.
pub const VALUES: Tag = 1;

/// The nodes of one render. Index it with a [`Tag`].
#[derive(Debug, Default)]
pub struct Trace {
    nodes: Vec<Node>,
    children: HashMap<(Tag, Step), Tag>,
    /// The [`Node::Output`] of each template file, in the order of running.
    pub files: Vec<Tag>,
    /// Each file with each place in the values that it reached.
    reads: Vec<(Tag, Tag)>,
    /// Those of the files that changed the values or a dot, which later files see.
    writers: HashSet<Tag>,
    /// Those that ended in an error.
    failed: HashSet<Tag>,
    /// `.Values` before any template changed them.
    pub values: Arc<Table>,
    /// The render computed so much that the rest was not recorded.
    pub is_cut_short: bool,
}

/// Where a value came from.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Node {
    Nothing,
    /// A place in the values that a template reached, whether or not anything is set there.
    /// Each place has one node. It `is_named` if it was asked for, and not just met in a walk.
    Value {
        parent: Tag,
        step: Step,
        is_named: bool,
        /// The latest of [`Trace::files`] to reach it.
        last_file: Tag,
    },
    /// The result of chance or of the clock.
    Random,
    /// A constant that a value was compared with.
    Constant(Data),
    /// An entry or an item of a map or list that a function made.
    Part {
        whole: Tag,
        step: Step,
    },
    /// A map, as it was when a function read all of it.
    Map(Box<[(Str, Tag)]>),
    /// A list that a template made.
    List(Box<[Tag]>),
    /// A function's result, with its text if it is a string.
    Call {
        kind: CallKind,
        arguments: Box<[Tag]>,
        text: Str,
    },
    /// `value`, picked from among others because of `reason`.
    Chosen {
        value: Tag,
        reason: Tag,
    },
    Branch(Branch),
    Output(Box<Output>),
}

/// How a function's result depends on its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    /// It writes its argument as YAML or JSON.
    Encode,
    /// It reads its argument as YAML or JSON.
    Decode,
    /// It tests or counts its arguments, or takes their keys, and ignores what lies inside them.
    Test,
    /// Any part of the result may depend on any part of any argument.
    Other,
}

/// One run of an `if`, `with` or `range`.
#[derive(Debug)]
pub struct Branch {
    /// The [`Node::Output`] of the template that it is in.
    pub output: Tag,
    /// Where its condition is in that template's source.
    pub offset: u32,
    /// The value of the condition.
    pub condition: Tag,
    /// Whether the condition was true.
    pub holds: bool,
    /// The source of the part that did not run.
    pub skipped: Range<u32>,
    /// The branch around it in the same template.
    pub outer: Tag,
    /// Which of [`Trace::files`] was running.
    pub file: u32,
}

/// One run of a file, a definition or a text given to `tpl`.
#[derive(Debug, Default)]
pub struct Output {
    /// The file that holds the template.
    pub source_name: Str,
    /// The whole text of that file.
    pub source: Str,
    /// Where that text came from, if `tpl` ran it.
    pub source_tag: Tag,
    /// What it wrote, `<no value>` included.
    pub text: Str,
    /// The parts of `text`, in order. A skipped branch leaves an empty one.
    pub pieces: Vec<Piece>,
}

/// What one text or action wrote.
#[derive(Debug)]
pub struct Piece {
    /// Where it is in the source.
    pub offset: u32,
    /// How many bytes it wrote.
    pub length: u32,
    /// The value that it printed, if it is an action.
    pub value: Option<Tag>,
    /// The innermost branch around it, or the one that was skipped here.
    pub branch: Tag,
}

impl Trace {
    /// Every node, with its tag.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (Tag, &Node)> {
        (0..self.nodes.len() as Tag).zip(&self.nodes)
    }

    /// Whether the render was not traced.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// The node of the place one `step` inside `parent`, if a template reached it.
    pub fn child(&self, parent: Tag, step: &Step) -> Option<Tag> {
        self.children.get(&(parent, step.clone())).copied()
    }

    /// The place in the values that `tag` stands for, if it is one.
    pub fn path(&self, mut tag: Tag) -> Option<ValuePath> {
        let mut steps = Vec::new();
        while tag != VALUES {
            match &self[tag] {
                Node::Value { parent, step, .. } => {
                    steps.push(step.clone());
                    tag = *parent;
                }
                Node::Chosen { value, .. } => tag = *value,
                _ => return None,
            }
        }
        steps.reverse();
        Some(ValuePath(steps))
    }

    /// The run of a template that `tag` stands for, if it is one.
    pub fn output(&self, tag: Tag) -> Option<&Output> {
        match &self[tag] {
            Node::Output(output) => Some(output),
            _ => None,
        }
    }
}

impl Index<Tag> for Trace {
    type Output = Node;

    fn index(&self, tag: Tag) -> &Node {
        &self.nodes[tag as usize]
    }
}

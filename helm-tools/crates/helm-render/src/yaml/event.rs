//! What the [`Parser`](super::Parser) reports.

/// One step through a YAML stream. Text is borrowed from the parser until its next event.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Event<'a> {
    /// A document begins; exactly one node follows.
    DocumentStart,
    /// The document is complete.
    DocumentEnd,
    /// A mapping begins; keys and values alternate until [`Event::MappingEnd`].
    MappingStart {
        /// The name by which aliases can repeat it.
        anchor: Option<&'a str>,
    },
    /// The innermost mapping is complete.
    MappingEnd,
    /// A sequence begins; items follow until [`Event::SequenceEnd`].
    SequenceStart {
        /// The name by which aliases can repeat it.
        anchor: Option<&'a str>,
    },
    /// The innermost sequence is complete.
    SequenceEnd,
    /// A scalar.
    Scalar(Scalar<'a>),
    /// A repetition of the node with this anchor. The parser does not expand it.
    Alias(&'a str),
    /// The stream is over; every later event is this one too.
    End,
}

/// A scalar as written; [`Scalar::resolve`] gives its meaning.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scalar<'a> {
    /// The content, with quotes, escapes and folding undone.
    pub text: &'a str,
    /// Whether it had neither quotes nor a block indicator.
    pub plain: bool,
    /// Whether it had double quotes, and so may have had escapes.
    pub double_quoted: bool,
    /// The explicit tag in its long form, such as `tag:yaml.org,2002:str`.
    pub tag: Option<&'a str>,
    /// The name by which aliases can repeat it.
    pub anchor: Option<&'a str>,
}

/// A place in the text. Everything counts from 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    /// Bytes of UTF-8 before it, not counting a byte-order mark.
    pub offset: usize,
    /// Line breaks before it.
    pub line: usize,
    /// Characters before it on its line.
    pub column: usize,
}

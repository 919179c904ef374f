//! Builds a tree from the events of one document.

use std::borrow::Cow;
use std::sync::Arc;

use bstr::ByteSlice;
use foldhash::HashMap;
use go_template::{Data, Str, Table};

use super::escapes::{refuse_slash_escape, with_quote_escapes};
use super::fields::{mismatch, scalar_text};
use super::{Error, Event, MAX_DEPTH, Parser, Resolved, Scalar};

/// Reads the first document of `text`. An empty text is null.
pub fn parse(text: &[u8]) -> Result<Data, Error> {
    read(text, Keep::Values)
}

/// Reads a document that must be a mapping, or empty.
pub fn parse_map(text: &[u8]) -> Result<Table, Error> {
    into_map(parse(text)?)
}

/// The entries of a document that must be a mapping, or empty.
pub(crate) fn into_map(document: Data) -> Result<Table, Error> {
    match document {
        Data::Null => Ok(Table::new()),
        Data::Map(table) => Ok(Arc::unwrap_or_clone(table)),
        other => Err(mismatch(&other, "Go value of type map[string]interface {}")),
    }
}

/// The items of a document that must be a sequence, or empty.
pub(crate) fn into_list(document: Data) -> Result<Vec<Data>, Error> {
    match document {
        Data::Null => Ok(Vec::new()),
        Data::List(items) => Ok(Arc::unwrap_or_clone(items)),
        other => Err(mismatch(&other, "Go value of type []interface {}")),
    }
}

/// What to build of a document. All of it is checked in any case.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    /// Everything, with every number a float.
    Values,
    /// These top-level keys, in any letter case, with integers kept so that they can become text.
    Fields(&'static [&'static str]),
}

pub(crate) fn read(text: &[u8], keep: Keep) -> Result<Data, Error> {
    with_quote_escapes(text, |text| {
        let mut builder = Builder {
            text,
            parser: Parser::new(text),
            keep,
            names: HashMap::default(),
            anchors: Vec::new(),
            nodes: 0,
            aliased_nodes: 0,
            deepest: 0,
            met_non_finite: false,
        };
        let document = builder.document()?;
        match (builder.met_non_finite, keep) {
            (false, _) => {}
            (true, Keep::Values) => refuse_non_finite(&document)?,
            (true, Keep::Fields(_)) => drop(parse(text)?),
        }
        Ok(document)
    })
}

struct Anchored {
    data: Data,
    nodes: usize,
    height: usize,
}

struct Builder<'a> {
    text: &'a [u8],
    parser: Parser<'a>,
    keep: Keep,
    names: HashMap<String, usize>,
    /// A slot stays empty while its node is being read.
    anchors: Vec<Option<Anchored>>,
    nodes: usize,
    aliased_nodes: usize,
    /// The greatest depth inside the node that is being read, aliases included.
    deepest: usize,
    /// NaN or an infinity is an error only if no later key replaces it.
    met_non_finite: bool,
}

enum Node {
    Data(Data),
    MergeKey,
    /// The end of the enclosing collection.
    End,
}

impl Builder<'_> {
    fn document(&mut self) -> Result<Data, Error> {
        let mut root = Data::Null;
        if self.parser.next_event()? == Event::DocumentStart {
            root = self.value(true, 0)?.unwrap_or_default();
            self.parser.next_event()?;
        }
        Ok(root)
    }

    /// Reads a node. Unless it is `wanted`, only its kind is right: strings and collections
    /// come back empty, which saves allocating them.
    fn node(&mut self, wanted: bool, depth: usize) -> Result<Node, Error> {
        let before = self.nodes;
        let mut may_escape_slash = false;
        let (anchor, scalar, is_mapping) = match self.parser.next_event()? {
            Event::Scalar(scalar) if scalar.is_merge_key() && scalar.anchor.is_none() => {
                return Ok(Node::MergeKey);
            }
            Event::Scalar(scalar) => {
                let data = scalar_data(&scalar, wanted || scalar.anchor.is_some())?;
                may_escape_slash = scalar.double_quoted && scalar.text.contains('/');
                (scalar.anchor, Some(data), false)
            }
            Event::MappingStart { anchor } => (anchor, None, true),
            Event::SequenceStart { anchor } => (anchor, None, false),
            Event::Alias(name) => {
                let name = name.to_owned();
                return self.alias(&name, depth).map(Node::Data);
            }
            _ => return Ok(Node::End),
        };
        let slot = anchor.map(|name| {
            self.names.insert(name.to_owned(), self.anchors.len());
            self.anchors.push(None);
            self.anchors.len() - 1
        });
        if may_escape_slash {
            refuse_slash_escape(self.text, self.parser.span())?;
        }
        let wanted = wanted || slot.is_some();
        let outer_deepest = std::mem::replace(&mut self.deepest, depth);
        let data = match scalar {
            Some(data) => data,
            None if is_mapping => self.mapping(wanted, depth + 1)?,
            None => self.sequence(wanted, depth + 1)?,
        };
        self.nodes += 1;
        if let Some(slot) = slot {
            let height = self.deepest - depth;
            self.anchors[slot] = Some(Anchored {
                data: data.clone(),
                nodes: self.nodes - before,
                height,
            });
        }
        self.deepest = self.deepest.max(outer_deepest);
        Ok(Node::Data(data))
    }

    /// Reads a node that is not a key.
    fn value(&mut self, wanted: bool, depth: usize) -> Result<Option<Data>, Error> {
        Ok(Some(match self.node(wanted, depth)? {
            Node::End => return Ok(None),
            Node::MergeKey => "<<".into(),
            Node::Data(Data::Int(int)) if matches!(self.keep, Keep::Values) => (int as f64).into(),
            Node::Data(Data::Float(float)) => {
                self.met_non_finite |= !float.is_finite();
                float.into()
            }
            Node::Data(data) => data,
        }))
    }

    fn sequence(&mut self, wanted: bool, depth: usize) -> Result<Data, Error> {
        let mut items = Vec::new();
        while let Some(item) = self.value(wanted, depth)? {
            if wanted {
                items.push(item);
            }
        }
        items.shrink_to_fit();
        Ok(items.into())
    }

    fn mapping(&mut self, wanted: bool, depth: usize) -> Result<Data, Error> {
        // An anchored root could only be repeated inside itself, so the choice of keys is safe.
        let chosen = |keep: Keep, key: &Str| match keep {
            Keep::Fields(names) if depth == 1 => names
                .iter()
                .any(|name| name.as_bytes().eq_ignore_ascii_case(key)),
            _ => wanted,
        };
        let mut table = Table::new();
        loop {
            match self.node(wanted, depth)? {
                Node::End => return Ok(table.into()),
                Node::MergeKey => merge(&mut table, &self.value(true, depth)?.unwrap_or_default())?,
                Node::Data(key) => {
                    let Some(key) = scalar_text(&key) else {
                        return Err(self.bad_key(&key));
                    };
                    let wanted = chosen(self.keep, &key);
                    if let Some(value) = self.value(wanted, depth)?
                        && wanted
                    {
                        table.insert(key, value);
                    }
                }
            }
        }
    }

    #[cold]
    fn bad_key(&self, key: &Data) -> Error {
        let line = self.parser.span().0.line + 1;
        let kind = if *key == Data::Null {
            "null"
        } else {
            "a collection"
        };
        Error::Content(format!("yaml: line {line}: invalid map key: {kind}"))
    }

    fn alias(&mut self, name: &str, depth: usize) -> Result<Data, Error> {
        let fail = |problem: String| Err(Error::Content(format!("yaml: {problem}")));
        let Some(&slot) = self.names.get(name) else {
            return fail(format!("unknown anchor '{name}' referenced"));
        };
        let Some(Anchored {
            data,
            nodes,
            height,
        }) = &self.anchors[slot]
        else {
            return fail(format!("anchor '{name}' value contains itself"));
        };
        let data = data.clone();
        self.deepest = self.deepest.max(depth + height);
        if self.deepest > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        self.aliased_nodes += nodes;
        self.nodes += nodes + 1;
        if is_excessive(self.aliased_nodes, self.nodes) {
            return fail("document contains excessive aliasing, over Helm's limit".to_owned());
        }
        Ok(data)
    }
}

/// Helm's limit on the share of nodes that come from aliases: 99% of a small document, falling
/// to 10% of a very large one.
fn is_excessive(aliased: usize, total: usize) -> bool {
    let largeness = ((total as f64 - 400_000.0) / 3_600_000.0).clamp(0.0, 1.0);
    total > 1000 && aliased as f64 > total as f64 * (0.99 - 0.89 * largeness)
}

fn refuse_non_finite(data: &Data) -> Result<(), Error> {
    let name = match data {
        Data::List(items) => return items.iter().try_for_each(refuse_non_finite),
        Data::Map(table) => return table.values().try_for_each(refuse_non_finite),
        Data::Float(f64::INFINITY) => "+Inf",
        Data::Float(f64::NEG_INFINITY) => "-Inf",
        Data::Float(float) if float.is_nan() => "NaN",
        _ => return Ok(()),
    };
    Err(Error::Content(format!("json: unsupported value: {name}")))
}

/// The value of `scalar`; a string is left empty unless it is `wanted`.
pub fn scalar_data(scalar: &Scalar<'_>, wanted: bool) -> Result<Data, Error> {
    Ok(match scalar.resolve()? {
        Resolved::Null => Data::Null,
        Resolved::Bool(truth) => truth.into(),
        Resolved::Int(int) => i64::try_from(int).map_or(Data::Float(int as f64), Data::Int),
        Resolved::Float(float) => float.into(),
        Resolved::Text if wanted => scalar.text.into(),
        Resolved::Text => Str::new().into(),
        Resolved::Binary(bytes) => repair_utf8(&bytes).as_ref().into(),
    })
}

/// `bytes` as JSON carries them: each byte that is not UTF-8 becomes U+FFFD.
pub(super) fn repair_utf8(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = bytes.to_str() {
        return Cow::Borrowed(text);
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    Cow::Owned(text)
}

/// Applies `<<: source`. Unlike in the specification, it overrides the keys written before it.
fn merge(table: &mut Table, source: &Data) -> Result<(), Error> {
    for source in source
        .as_list()
        .unwrap_or(std::slice::from_ref(source))
        .iter()
        .rev()
    {
        let source = source.as_map().ok_or_else(|| {
            Error::Content("yaml: map merge requires map or sequence of maps as the value".into())
        })?;
        table.extend(
            source
                .iter()
                .map(|(key, value)| (key.clone(), value.clone())),
        );
    }
    Ok(())
}

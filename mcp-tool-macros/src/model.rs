//! What `parse` learns about a function, and the options that each attribute takes.

use std::fmt::{self, Display};

use syn::{Expr, ExprLit, Ident, Lit, LitStr, Pat, Signature, Type, TypeReference};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Tool,
    Prompt,
    Resource,
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
        })
    }
}

/// How an option is written.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    /// `key`
    Flag,
    /// `key`, `key = true` or `key = false`
    Switch,
    /// `key = "text"`, which the macro must read.
    Text,
    /// `key = expression`
    Expression,
    /// `key` or `key = expression`
    OptionalExpression,
}

pub(crate) type Known = Vec<(&'static str, Form)>;

/// Each `#[arg]` limit, and the schema keyword that it sets.
pub(crate) const KEYWORDS: [(&str, &str); 8] = [
    ("min", "minimum"),
    ("max", "maximum"),
    ("min_length", "minLength"),
    ("max_length", "maxLength"),
    ("min_items", "minItems"),
    ("max_items", "maxItems"),
    ("pattern", "pattern"),
    ("header", "x-mcp-header"),
];

impl Kind {
    pub(crate) fn options(self) -> Known {
        use Form::{Expression, Switch, Text};
        let mut known = vec![
            ("name", Text),
            ("title", Expression),
            ("description", Expression),
            ("icon", Expression),
            ("timeout", Text),
        ];
        match self {
            Self::Tool => known.extend(
                ["read_only", "destructive", "idempotent", "open_world"].map(|hint| (hint, Switch)),
            ),
            Self::Prompt => {}
            Self::Resource => {
                known.extend([("uri", Text), ("mime_type", Expression), ("ttl", Text)])
            }
        }
        known
    }

    pub(crate) fn argument_options(self) -> Known {
        use Form::{Expression, Flag, OptionalExpression, Text};
        let limits = [
            "min",
            "max",
            "min_length",
            "max_length",
            "min_items",
            "max_items",
        ];
        let mut known = vec![
            ("name", Text),
            ("default", OptionalExpression),
            ("flatten", Flag),
        ];
        known.extend(limits.map(|limit| (limit, Expression)));
        known.push(("pattern", Text));
        known.push(if self == Self::Tool {
            ("header", Text)
        } else {
            ("complete", Expression)
        });
        known
    }
}

/// One `key` or `key = value`.
pub(crate) struct Setting {
    pub(crate) key: Ident,
    pub(crate) value: Option<Expr>,
}

impl Setting {
    pub(crate) fn literal(&self) -> Option<&Lit> {
        match &self.value {
            Some(Expr::Lit(ExprLit { lit, .. })) => Some(lit),
            _ => None,
        }
    }

    pub(crate) fn text(&self) -> Option<&LitStr> {
        match self.literal() {
            Some(Lit::Str(text)) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn is_on(&self) -> bool {
        !matches!(self.literal(), Some(Lit::Bool(switch)) if !switch.value)
    }
}

#[derive(Default)]
pub(crate) struct Settings(pub(crate) Vec<Setting>);

impl Settings {
    pub(crate) fn get(&self, key: &str) -> Option<&Setting> {
        self.0.iter().find(|setting| setting.key == key)
    }

    pub(crate) fn text(&self, key: &str) -> Option<&LitStr> {
        self.get(key)?.text()
    }
}

/// A function with one of the attributes on it.
pub(crate) struct Handler {
    pub(crate) kind: Kind,
    pub(crate) name: LitStr,
    /// The lines of the doc comment. One may be a macro call, such as `include_str!`.
    pub(crate) docs: Vec<Expr>,
    pub(crate) options: Settings,
    pub(crate) signature: Signature,
    pub(crate) parameters: Vec<Parameter>,
}

pub(crate) enum Parameter {
    /// State or the context.
    FromServer(TypeReference),
    FromClient(Box<Argument>),
}

pub(crate) struct Argument {
    /// `None` where a pattern stands in place of a name.
    pub(crate) name: Option<LitStr>,
    pub(crate) pattern: Pat,
    pub(crate) ty: Type,
    pub(crate) docs: Vec<Expr>,
    pub(crate) options: Settings,
}

impl Argument {
    pub(crate) fn is_flattened(&self) -> bool {
        self.options.get("flatten").is_some()
    }
}

impl Handler {
    pub(crate) fn arguments(&self) -> impl Iterator<Item = &Argument> {
        self.parameters
            .iter()
            .filter_map(|parameter| match parameter {
                Parameter::FromClient(argument) => Some(&**argument),
                Parameter::FromServer(_) => None,
            })
    }

    pub(crate) fn borrows(&self) -> impl Iterator<Item = &TypeReference> {
        self.parameters
            .iter()
            .filter_map(|parameter| match parameter {
                Parameter::FromServer(reference) => Some(reference),
                Parameter::FromClient(_) => None,
            })
    }
}

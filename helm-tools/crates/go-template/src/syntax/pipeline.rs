//! Parses pipelines: their variables, commands and operands.

use bstr::ByteSlice;
use foldhash::HashMap;

use super::action::Parser;
use super::{Binding, Expression, Index, Span, Term, Variable};
use crate::limits::enter;
use crate::{Result, builtins};

/// What ends a pipeline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Closer {
    Action,
    /// The end of a `range` action, whose pipeline may have two variables.
    Range,
    Parenthesis,
}

/// The variables that may be named at the parser's position.
#[derive(Default)]
pub(super) struct Variables<'a> {
    /// Each name's number, and the place in `declared` of its latest declaration.
    names: HashMap<&'a [u8], (Variable, Option<usize>)>,
    /// Each declaration in force, with the place of the one that it hides.
    declared: Vec<(&'a [u8], Option<usize>)>,
    /// Declarations below this place lie outside the current definition.
    floor: usize,
}

impl<'a> Variables<'a> {
    pub(super) fn mark(&self) -> usize {
        self.declared.len()
    }

    pub(super) fn release(&mut self, mark: usize) {
        for (name, hidden) in self.declared.drain(mark..).rev() {
            self.names
                .entry(name)
                .and_modify(|(_, latest)| *latest = hidden);
        }
    }

    /// Hides every variable, until [`Variables::rejoin`] is given the result.
    pub(super) fn isolate(&mut self) -> usize {
        std::mem::replace(&mut self.floor, self.declared.len())
    }

    pub(super) fn rejoin(&mut self, outer: usize) {
        self.release(self.floor);
        self.floor = outer;
    }

    fn declare(&mut self, name: &'a [u8]) -> Variable {
        if name == b"$" {
            return 0;
        }
        let unused = self.names.len() as Variable + 1;
        let (variable, latest) = self.names.entry(name).or_insert((unused, None));
        self.declared
            .push((name, latest.replace(self.declared.len())));
        *variable
    }

    fn find(&self, name: &[u8]) -> Option<Variable> {
        if name == b"$" {
            return Some(0);
        }
        let &(variable, latest) = self.names.get(name)?;
        (latest? >= self.floor).then_some(variable)
    }
}

impl<'a> Parser<'a> {
    /// Parses a pipeline and what closes it, and returns its expression.
    pub(super) fn pipeline(&mut self, context: &str, closer: Closer) -> Result<Index> {
        self.scanner.skip_space();
        let at = self.scanner.at();
        let binding = self.binding(context, closer)?;
        let pipeline = self.push(Term::Pipeline(binding), at)?;
        let mut stages = 0;
        loop {
            self.scanner.skip_space();
            let is_closed = match closer {
                Closer::Parenthesis => self.scanner.eat(")"),
                Closer::Action | Closer::Range => self.scanner.close(),
            };
            if is_closed {
                break;
            }
            stages += 1;
            self.command(context, stages)?;
        }
        if stages == 0 {
            return Err(self
                .scanner
                .error_at(at, format_args!("missing value for {context}")));
        }
        self.template.expressions[pipeline].next = self.template.expressions.len() as Index;
        Ok(pipeline as Index)
    }

    fn binding(&mut self, context: &str, closer: Closer) -> Result<Binding> {
        let mut binding = Binding::default();
        while self.scanner.peek() == Some(b'$') {
            let start = self.scanner.position;
            let name = self.variable_name()?;
            self.scanner.skip_space();
            let more = self.scanner.eat(",");
            binding.assigns = !more && self.scanner.eat("=");
            if !(more || binding.assigns || self.scanner.eat(":=")) {
                self.scanner.position = start;
                break;
            }
            let variable = self.scope.declare(name);
            if variable as usize == self.template.variables.len() {
                self.template.variables.push(name.into());
            }
            binding.variables[usize::from(binding.count)] = variable;
            binding.count += 1;
            if !more {
                break;
            }
            self.scanner.skip_space();
            if closer != Closer::Range || binding.count == 2 {
                return Err(self
                    .scanner
                    .error(format_args!("too many declarations in {context}")));
            }
            if self.scanner.peek() != Some(b'$') {
                return Err(self.scanner.error("range can only initialize variables"));
            }
        }
        Ok(binding)
    }

    fn variable_name(&mut self) -> Result<&'a [u8]> {
        let start = self.scanner.position;
        self.scanner.position += 1;
        self.scanner.word()?;
        Ok(&self.scanner.source[start..self.scanner.position])
    }

    /// Parses a command, and the `|` after it if there is one.
    fn command(&mut self, context: &str, stage: usize) -> Result<()> {
        let head = self.operand(context)?;
        let Expression {
            term, fields, at, ..
        } = &self.template.expressions[head];
        if stage > 1 && fields.is_empty() && is_literal_or_dot(term) {
            return Err(self.scanner.error_at(
                *at,
                format_args!("non executable command in pipeline stage {stage}"),
            ));
        }
        loop {
            let apart = self.scanner.skip_space();
            if self.scanner.closes() || self.scanner.peek() == Some(b')') || self.scanner.eat("|") {
                return Ok(());
            }
            if !apart {
                return Err(self.scanner.unexpected("operand"));
            }
            self.operand("operand")?;
            self.template.expressions[head].arguments += 1;
        }
    }

    fn operand(&mut self, context: &str) -> Result<usize> {
        let at = self.scanner.at();
        let takes_fields;
        let operand = if self.scanner.eat("(") {
            takes_fields = true;
            enter(|| self.pipeline("parenthesized pipeline", Closer::Parenthesis))? as usize
        } else if self.at_field() {
            takes_fields = true;
            self.push(Term::Dot, at)?
        } else {
            let term = self.term(context)?;
            takes_fields = !is_literal_or_dot(&term);
            self.push(term, at)?
        };
        let start = self.template.names.len() as Index;
        while takes_fields && self.at_field() {
            self.scanner.position += 1;
            let name = self.scanner.word()?;
            self.template.names.push(self.template.source.share(name));
        }
        self.template.expressions[operand].fields = Span {
            start,
            end: self.template.names.len() as Index,
        };
        Ok(operand)
    }

    #[inline]
    fn at_field(&self) -> bool {
        matches!(self.scanner.rest(), [b'.', next, ..] if next.is_ascii_alphabetic() || matches!(next, b'_' | 0x80..))
    }

    fn term(&mut self, context: &str) -> Result<Term> {
        let at = self.scanner.at();
        Ok(match self.scanner.rest() {
            [b'"' | b'`', ..] => Term::String(self.scanner.string(&self.template.source)?),
            [b'\'', ..] => Term::Number(self.scanner.rune()?),
            [b'+' | b'-' | b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] if !self.scanner.closes() => {
                Term::Number(self.scanner.number()?)
            }
            [b'.', ..] => {
                self.scanner.position += 1;
                Term::Dot
            }
            [b'$', ..] => {
                let name = self.variable_name()?;
                let undefined = || {
                    self.scanner
                        .error_at(at, format_args!("undefined variable {:?}", name.as_bstr()))
                };
                Term::Variable(self.scope.find(name).ok_or_else(undefined)?)
            }
            _ => match self.scanner.identifier()? {
                b"" => return Err(self.scanner.unexpected(context)),
                b"true" => Term::Bool(true),
                b"false" => Term::Bool(false),
                b"nil" => Term::Nil,
                b"and" => Term::Logic { stop_at: false },
                b"or" => Term::Logic { stop_at: true },
                name @ (b"block" | b"break" | b"continue" | b"define" | b"else" | b"end"
                | b"if" | b"range" | b"template" | b"with") => {
                    return Err(self.scanner.error_at(
                        at,
                        format_args!("unexpected <{}> in {context}", name.as_bstr()),
                    ));
                }
                name => {
                    let function = self.functions.get(name).or_else(|| builtins::ALL.get(name));
                    let undefined = || {
                        self.scanner.error_at(
                            at,
                            format_args!("function {:?} not defined", name.as_bstr()),
                        )
                    };
                    Term::Function(function.ok_or_else(undefined)?)
                }
            },
        })
    }

    fn push(&mut self, term: Term, at: Index) -> Result<usize> {
        let index = self.template.expressions.len();
        let next = index as Index + 1;
        self.template.expressions.push(Expression {
            term,
            fields: Span::default(),
            at,
            next,
            arguments: 0,
        });
        Ok(index)
    }
}

fn is_literal_or_dot(term: &Term) -> bool {
    matches!(
        term,
        Term::Dot | Term::Nil | Term::Bool(_) | Term::Number(_) | Term::String(_)
    )
}

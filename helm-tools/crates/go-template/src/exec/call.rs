//! Calls functions and methods, with Go's rules for their arguments.

use super::{Frame, Slot};
use crate::syntax::{Index, Number, Term};
use crate::{Context, ErrorKind, Function, Parameter, Result, Str, Tag, Value, wrong_type};

/// The arguments of a command, not yet evaluated.
pub(super) struct Call {
    /// The first argument's expression.
    pub(super) first: Index,
    pub(super) count: u32,
    /// The result of the command before, which becomes the last argument.
    pub(super) piped: Option<Slot>,
    pub(super) piped_tag: Tag,
}

impl Call {
    pub(super) const NONE: Self = Self {
        first: 0,
        count: 0,
        piped: None,
        piped_tag: 0,
    };

    #[inline]
    fn len(&self) -> usize {
        self.count as usize + usize::from(self.piped.is_some())
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl Frame<'_> {
    /// Calls a function, or with a `receiver` the method of that name.
    pub(super) fn call(
        &mut self,
        function: &Function,
        receiver: Option<(Value, &Str)>,
        dot: &Slot,
        call: Call,
    ) -> Result<Value> {
        let at = self.at;
        let base = self.arguments.len();
        let (receiver, method) = receiver.unzip();
        let parameters = function
            .parameters
            .get(usize::from(receiver.is_some())..)
            .unwrap_or_default();
        let wanted = parameters.len() - usize::from(function.variadic);
        if call.len() < wanted || (call.len() > wanted && !function.variadic) {
            let name = self.callee(at, method);
            let least = if function.variadic { "at least " } else { "" };
            return Err(format!(
                "wrong number of args for {name}: want {least}{wanted} got {}",
                call.len()
            )
            .into());
        }

        let parameter = |position: usize| parameters[position.min(parameters.len() - 1)];
        if let Some(receiver) = receiver {
            self.push_argument(receiver, self.tag);
        }
        let mut index = call.first;
        for position in 0..call.count as usize {
            let value = self.argument(index, parameter(position), dot)?;
            self.push_argument(value, self.tag);
            index = self.expression(index).next;
        }
        self.at = at;
        if let Some(piped) = call.piped {
            self.push_argument(
                admit(piped, parameter(call.count as usize))?,
                call.piped_tag,
            );
        }

        for argument in &mut self.arguments[base + usize::from(method.is_some())..] {
            if let Value::Object(object) = argument
                && let Some(copy) = object.passed()
            {
                *argument = copy;
            }
        }
        let mut context: Context<'_> = *self.context;
        context.site = Some((self.entry, at));
        let result = match self.tracer {
            None => (function.body)(&context, &mut self.arguments[base..]),
            Some(tracer) => {
                context.tags = &self.argument_tags[base..];
                // The function takes its arguments, and the tracer needs them afterwards.
                self.arguments.extend_from_within(base..);
                let (arguments, copies) = self.arguments[base..].split_at_mut(context.tags.len());
                let result = (function.body)(&context, copies);
                if let Ok(result) = &result {
                    let name = method.map_or_else(|| self.template.word_at(at).into(), Str::text);
                    self.tag = tracer.call(&name, arguments, context.tags, result);
                }
                self.argument_tags.truncate(base);
                result
            }
        };
        self.arguments.truncate(base);
        result.map_err(|error| match (error.kind(), error.location()) {
            (ErrorKind::Execution, None) => {
                error.within(format_args!("error calling {}", self.callee(at, method)))
            }
            _ => error,
        })
    }

    #[inline]
    fn push_argument(&mut self, value: Value, tag: Tag) {
        self.arguments.push(value);
        if self.tracer.is_some() {
            self.argument_tags.push(tag);
        }
    }

    /// `and` and `or`, which evaluate no more arguments than they need.
    pub(super) fn logic(&mut self, stop_at: bool, dot: &Slot, call: Call) -> Result<Slot> {
        if call.is_empty() {
            return Err(format!(
                "wrong number of args for {}: want at least 1 got 0",
                self.callee(self.at, None)
            )
            .into());
        }
        let mut index = call.first;
        let mut value = Value::Nil;
        let mut tag = 0;
        for _ in 0..call.count {
            value = self.argument(index, Parameter::Any, dot)?;
            // One false operand decides an `and`, whatever came before it.
            if let Some(tracer) = self.tracer.filter(|_| stop_at || value.is_true()) {
                self.tag = tracer.chosen(self.tag, tag);
            }
            if value.is_true() == stop_at {
                return Ok(Some(value));
            }
            tag = self.tag;
            index = self.expression(index).next;
        }
        if let Some(tracer) = self.tracer.filter(|_| call.piped.is_some()) {
            self.tag = tracer.chosen(call.piped_tag, tag);
        }
        Ok(call.piped.unwrap_or(Some(value)))
    }

    #[inline]
    fn argument(&mut self, index: Index, parameter: Parameter, dot: &Slot) -> Result<Value> {
        let expression = self.expression(index);
        self.at = expression.at;
        self.tag = 0;
        match (&expression.term, parameter) {
            (Term::Nil, _) => admit(None, parameter),
            (
                Term::Number(number),
                Parameter::Int | Parameter::Int64 | Parameter::Uint | Parameter::Float,
            ) => convert(*number, parameter)
                .ok_or_else(|| "this number does not fit the parameter's type".into()),
            _ => admit(self.operand(index, dot, Call::NONE)?, parameter),
        }
    }

    /// The name of what is called at `at`.
    #[cold]
    fn callee(&self, at: Index, method: Option<&Str>) -> Str {
        method
            .cloned()
            .unwrap_or_else(|| self.template.word_at(at).into())
    }
}

/// Refuses a nil `interface {}` for a map or list. The function itself checks all other types.
#[inline]
fn admit(slot: Slot, parameter: Parameter) -> Result<Value> {
    match (slot, parameter) {
        (Some(Value::Nil), Parameter::Nillable) => Err(wrong_type("a map or a list", &Value::Nil)),
        (slot, _) => Ok(slot.unwrap_or_default()),
    }
}

/// A literal as a number of the parameter's type, if it is exactly one.
fn convert(number: Number, parameter: Parameter) -> Option<Value> {
    let (real, whole) = match number {
        Number::Int(whole) => (whole as f64, Some(i128::from(whole))),
        Number::Unsigned(whole) => (whole as f64, Some(i128::from(whole))),
        Number::Float(real) | Number::Complex(real, 0.0) => {
            (real, (real.fract() == 0.0).then_some(real as i128))
        }
        Number::Complex(..) => return None,
    };
    Some(match parameter {
        Parameter::Int => Value::Int(whole?.try_into().ok()?),
        Parameter::Int64 => Value::Int64(whole?.try_into().ok()?),
        Parameter::Uint => Value::Uint(whole?.try_into().ok()?),
        _ => Value::Float(real),
    })
}

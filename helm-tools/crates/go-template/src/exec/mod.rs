//! Runs a template's text and control structures.

mod call;
mod pipeline;

use crate::limits::enter;
use crate::set::Entry;
use crate::syntax::{Binding, Control, Index, Node, Span, Variable, locate};
use crate::{Context, Error, Location, Result, Str, Tag, Template, Tracer, Value, fmt};

/// A value, or Go's "no value".
///
/// A pipeline turns nil into no value, of which any field is no value again. `Some(Value::Nil)` is
/// a nil straight from a map or list, of which a field is an error: so `.a.b` fails, `(.a).b` not.
type Slot = Option<Value>;

#[inline]
pub(crate) fn concrete(value: Value) -> Slot {
    if value.is_nil() { None } else { Some(value) }
}

/// The value as an action prints it.
pub(crate) fn printed(value: &Value) -> Result<Str> {
    match value {
        Value::Nil => Ok("<no value>".into()),
        Value::Object(object) => match object.printed() {
            Some(text) => Ok(text),
            None => {
                // An action follows a pointer before it prints.
                let text = fmt::to_string(value)?;
                Ok(text.share(text.strip_prefix(b"&").unwrap_or(&text)))
            }
        },
        _ => fmt::to_string(value),
    }
}

pub(crate) fn location(entry: &Entry<'_>, at: Index) -> Location {
    let place = locate(
        entry.source_name.as_bytes(),
        &entry.template.source,
        at as usize,
    );
    Location {
        definition: entry.definition.map(Str::to_string),
        ..place
    }
}

/// Runs a template with variables of its own, and gives the tag of its output.
pub(crate) fn run(
    context: &Context<'_>,
    entry: &Entry<'_>,
    dot: Slot,
    dot_tag: Tag,
    output: &mut Vec<u8>,
) -> Result<Tag> {
    let mut frame = Frame {
        context,
        entry,
        template: entry.template,
        root: (dot.clone(), dot_tag),
        variables: Vec::new(),
        arguments: Vec::new(),
        at: 0,
        tracer: context.tracer,
        tag: 0,
        dot_tag,
        argument_tags: Vec::new(),
    };
    let start = output.len();
    if let Some(tracer) = frame.tracer {
        tracer.enter(entry.source_name, &entry.template.source);
    }
    let flow = frame.block(entry.body.nodes, &dot, output);
    let tag = frame
        .tracer
        .map_or(0, |tracer| tracer.leave(&output[start..]));
    match flow {
        Ok(_) => Ok(tag),
        Err(error) if error.chain_is_full() => Err(error),
        Err(error) => Err(error.called_from(location(entry, frame.at))),
    }
}

/// One running template.
struct Frame<'a> {
    context: &'a Context<'a>,
    entry: &'a Entry<'a>,
    template: &'a Template,
    /// `$`, unless `variables` hides it.
    root: (Slot, Tag),
    variables: Vec<(Variable, (Slot, Tag))>,
    /// The arguments of the calls that are being put together.
    arguments: Vec<Value>,
    /// The source offset that an error would name.
    at: Index,
    /// Without one, every tag is 0.
    tracer: Option<&'a dyn Tracer>,
    /// The tag of the value that was evaluated last.
    tag: Tag,
    dot_tag: Tag,
    argument_tags: Vec<Tag>,
}

/// How a run of nodes ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Finished,
    Break,
    Continue,
}

impl Frame<'_> {
    /// Runs nodes one level deeper, and forgets the variables that they declare.
    #[inline]
    fn block(&mut self, nodes: Span, dot: &Slot, output: &mut Vec<u8>) -> Result<Flow> {
        let outer = self.variables.len();
        let flow = enter(|| self.nodes(nodes, dot, output));
        self.variables.truncate(outer);
        flow
    }

    fn nodes(&mut self, nodes: Span, dot: &Slot, output: &mut Vec<u8>) -> Result<Flow> {
        let mut index = nodes.start;
        while index < nodes.end {
            let node = self.template.nodes[index as usize];
            index += 1;
            let start = output.len();
            match node {
                Node::Text(text) => {
                    output.extend_from_slice(&self.template.source[text.range()]);
                    if let Some(tracer) = self.tracer {
                        tracer.write(text.start as usize, text.range().len(), None);
                    }
                }
                Node::Action { pipeline } => {
                    let value = self.pipeline(pipeline, dot)?;
                    if self.template.binding(pipeline).variables().is_empty() {
                        let value = value.unwrap_or_default();
                        match &value {
                            Value::String(text) => output.extend_from_slice(text),
                            other => output.extend_from_slice(&printed(other)?),
                        }
                        if let Some(tracer) = self.tracer {
                            let printed = Some((&value, self.tag));
                            tracer.write(
                                self.template.offset_of(index - 1),
                                output.len() - start,
                                printed,
                            );
                        }
                    }
                }
                Node::Control {
                    control,
                    pipeline,
                    otherwise,
                    end,
                } => {
                    let parts = [
                        Span {
                            start: index,
                            end: otherwise,
                        },
                        Span {
                            start: otherwise,
                            end,
                        },
                    ];
                    match self.control(control, pipeline, parts, dot, output)? {
                        Flow::Finished => index = end,
                        jump => return Ok(jump),
                    }
                }
                Node::Template { at, name, pipeline } => {
                    self.at = at;
                    let entry = self.context.find(&self.template.names[name as usize])?;
                    let data = pipeline
                        .map(|pipeline| self.pipeline(pipeline, dot))
                        .transpose()?;
                    self.at = at;
                    let tag = pipeline.map_or(0, |_| self.tag);
                    let tag = run(self.context, &entry, data.flatten(), tag, output)?;
                    if let Some(tracer) = self.tracer {
                        tracer.write(at as usize, output.len() - start, Some((&Value::Nil, tag)));
                    }
                }
                Node::Break => return Ok(Flow::Break),
                Node::Continue => return Ok(Flow::Continue),
                Node::Definition { end } => index = end,
            }
        }
        Ok(Flow::Finished)
    }

    fn control(
        &mut self,
        control: Control,
        pipeline: Index,
        [body, otherwise]: [Span; 2],
        dot: &Slot,
        output: &mut Vec<u8>,
    ) -> Result<Flow> {
        let outer = self.variables.len();
        let value = self.pipeline(pipeline, dot)?;
        let tag = self.tag;
        let outer_dot_tag = self.dot_tag;
        let holds = value.as_ref().is_some_and(Value::is_true);
        if let Some(tracer) = self.tracer {
            self.trace_branch(
                tracer,
                pipeline,
                holds,
                if holds { otherwise } else { body },
            );
        }
        let flow = if control == Control::Range {
            let ran = self.range(value, tag, self.template.binding(pipeline), body, output)?;
            // In Go a `break` in the `else` part ends this range, not the one around it.
            if !ran && self.block(otherwise, dot, output)? == Flow::Continue {
                Flow::Continue
            } else {
                Flow::Finished
            }
        } else if holds && control == Control::With {
            self.dot_tag = tag;
            self.block(body, &value, output)?
        } else if holds {
            self.block(body, dot, output)?
        } else if otherwise.is_empty() {
            Flow::Finished
        } else {
            self.block(otherwise, dot, output)?
        };
        if let Some(tracer) = self.tracer {
            tracer.end_branch();
        }
        self.dot_tag = outer_dot_tag;
        self.variables.truncate(outer);
        Ok(flow)
    }

    /// A variable that the `skipped` branch would have assigned keeps its value for that reason.
    #[cold]
    fn trace_branch(&mut self, tracer: &dyn Tracer, pipeline: Index, holds: bool, skipped: Span) {
        let template = self.template;
        let source = template.offset_of(skipped.start)..template.offset_of(skipped.end);
        let branch = tracer.branch(
            self.expression(pipeline).at as usize,
            self.tag,
            holds,
            source,
        );
        for node in &template.nodes[skipped.range()] {
            if let Node::Action { pipeline } = *node
                && let binding = template.binding(pipeline)
                && let (true, [variable]) = (binding.assigns, binding.variables())
                && let Ok((_, tag)) = self.variable(*variable)
            {
                *tag = tracer.chosen(*tag, branch);
            }
        }
    }

    /// Runs `body` for each item, and says whether there was any.
    fn range(
        &mut self,
        value: Slot,
        tag: Tag,
        binding: Binding,
        body: Span,
        output: &mut Vec<u8>,
    ) -> Result<bool> {
        let Some(value) = value else { return Ok(false) };
        let tracer = self.tracer;
        if let Some(map) = value.as_map() {
            let entries = map.to_vec().into_iter().map(|(key, item)| {
                let tag = tracer.map_or(0, |tracer| tracer.entry(map, tag, &key));
                (key.into(), item, tag)
            });
            return self.iterate(entries, binding, body, output);
        }
        if let Value::Bytes(bytes) = &value {
            let items = bytes
                .iter()
                .enumerate()
                .map(|(index, byte)| (index.into(), Value::Byte(*byte), tag));
            return self.iterate(items, binding, body, output);
        }
        if let Value::List(list) = &value {
            let items = list.iter().enumerate().map(|(index, item)| {
                let tag = tracer.map_or(0, |tracer| tracer.item(tag, index));
                (index.into(), item.clone(), tag)
            });
            return self.iterate(items, binding, body, output);
        }
        let shown = || fmt::to_string(&value);
        let Some(count) = value.as_integer() else {
            return Err(Error::new(format_args!(
                "range can't iterate over {}",
                shown()?
            )));
        };
        if binding.variables().len() > 1 {
            return Err(Error::new(format_args!(
                "can't use {} to iterate over more than one variable",
                shown()?
            )));
        }
        let numbers = (0..count).map(|number| match value {
            Value::Int(_) => Value::Int(number as i64),
            Value::Uint(_) => Value::Uint(number as u64),
            Value::Byte(_) => Value::Byte(number as u8),
            _ => Value::Int64(number as i64),
        });
        self.iterate(
            numbers.map(|number| (Value::Nil, number, tag)),
            binding,
            body,
            output,
        )
    }

    fn iterate(
        &mut self,
        items: impl Iterator<Item = (Value, Value, Tag)>,
        binding: Binding,
        body: Span,
        output: &mut Vec<u8>,
    ) -> Result<bool> {
        let mut ran = false;
        for (key, item, tag) in items {
            self.dot_tag = tag;
            ran = true;
            if let [first, _] = binding.variables() {
                let tracer = self.tracer.filter(|_| key.as_string().is_some());
                *self.variable(*first)? = (Some(key), tracer.map_or(0, |tracer| tracer.key(tag)));
            }
            if let [.., last] = binding.variables() {
                *self.variable(*last)? = (Some(item.clone()), tag);
            }
            if self.block(body, &Some(item), output)? == Flow::Break {
                break;
            }
        }
        Ok(ran)
    }

    /// The innermost variable of that name.
    #[inline]
    fn variable(&mut self, variable: Variable) -> Result<&mut (Slot, Tag)> {
        match self
            .variables
            .iter_mut()
            .rfind(|(name, _)| *name == variable)
        {
            Some((_, slot)) => Ok(slot),
            None if variable == 0 => Ok(&mut self.root),
            None => Err(Error::new(format_args!(
                "undefined variable: {}",
                self.template.variables[variable as usize]
            ))),
        }
    }
}

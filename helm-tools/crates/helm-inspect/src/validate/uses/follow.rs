//! Follows values through variables, includes and the functions that work on maps and lists.

use std::collections::BTreeSet;
use std::sync::Arc;

use bstr::ByteSlice;
use foldhash::HashSet;
use go_template::{Result, Str, Surveyor, Template, TemplateSet};

use super::graph::{Flow, Graph, Id, Kind, UNTRACKED};
use helm_render::render::{FUNCTIONS, is_partial};

pub(super) struct Follower<'a> {
    pub(super) graph: Graph,
    templates: &'a TemplateSet<'a>,
    /// The values of the chart whose templates are being followed.
    pub(super) top: Id,
    /// Strings that hold actions, which `tpl` may run.
    pub(super) embedded: BTreeSet<Str>,
    followed: HashSet<(Str, Flow)>,
    called: HashSet<Str>,
    /// What was given to templates whose names are computed.
    unaddressed: Flow,
    running: HashSet<Str>,
}

impl<'a> Follower<'a> {
    pub(super) fn new(templates: &'a TemplateSet<'a>) -> Self {
        Self {
            graph: Graph::new(),
            templates,
            top: UNTRACKED,
            embedded: BTreeSet::new(),
            followed: HashSet::default(),
            called: HashSet::default(),
            unaddressed: Flow::new(),
            running: HashSet::default(),
        }
    }

    fn include(&mut self, name: &Str, dot: &Flow) -> Result<()> {
        if !self.followed.insert((name.clone(), dot.clone())) {
            return Ok(());
        }
        // A template that calls itself may go down to any depth.
        if !self.running.insert(name.clone()) {
            self.graph.use_whole(dot);
            return Ok(());
        }
        self.called.insert(name.clone());
        self.templates.survey(name, dot, self)?;
        self.running.remove(name);
        Ok(())
    }

    /// Follows what nothing has called by name, since a computed name may call it.
    pub(super) fn run_uncalled(
        &mut self,
        files: &[(&str, Arc<Template>)],
        context: Id,
    ) -> Result<()> {
        let mut dot = self.unaddressed.clone();
        dot.retain(|id| self.graph.nodes[*id].kind != Kind::Context);
        let dot = self.graph.union(&[dot, vec![context]]);
        for (file, template) in files {
            if is_partial(file) {
                template.survey(&dot, self)?;
            }
            for name in template.defined_names() {
                if !self.called.contains(name) {
                    self.include(name, &dot)?;
                }
            }
        }
        Ok(())
    }

    /// Follows the embedded strings that are templates, and those inside them.
    pub(super) fn run_embedded(&mut self, dot: &Flow) -> Result<()> {
        while let Some(text) = self.embedded.pop_first() {
            if self.followed.insert((text.clone(), dot.clone()))
                && let Ok(template) = Template::parse("", text, &FUNCTIONS)
            {
                template.survey(dot, self)?;
            }
        }
        Ok(())
    }

    fn index(&mut self, map: &Flow, keys: &[Flow]) -> Result<Flow> {
        keys.iter().try_fold(map.clone(), |map, key| {
            let taken = self.graph.names(key).into_iter().map(|name| match name {
                Some(name) => self.field(&map, &name),
                None => self.items(&map),
            });
            let taken: Vec<_> = taken.collect::<Result<_>>()?;
            Ok(self.graph.union(&taken))
        })
    }

    fn set(&mut self, map: &Flow, key: &Flow, value: &Flow) -> Result<()> {
        let names = self.graph.names(key);
        names
            .into_iter()
            .try_for_each(|name| self.graph.store(map, name, value))
    }

    /// A new list with the items of `lists`, and `items`.
    fn list(&mut self, lists: &[Flow], items: &[Flow]) -> Result<Flow> {
        let list = self.graph.copy(lists)?;
        let items = self.graph.union(items);
        self.graph.store(&list, None, &items)?;
        Ok(list)
    }

    /// The result of a function that only moves, picks or tests what it is given.
    fn transparent(&mut self, function: &str, arguments: &[Flow]) -> Result<Option<Flow>> {
        Ok(Some(match (function, arguments) {
            ("index" | "get", [map, keys @ ..]) => self.index(map, keys)?,
            ("dig", [keys @ .., fallback, map]) => {
                let found = self.index(map, keys)?;
                self.either(&found, fallback)?
            }
            ("haskey", [map, keys @ ..]) => self.index(map, keys).map(|_| vec![UNTRACKED])?,
            ("pluck", [key, maps @ ..]) => {
                let found = self.index(&self.graph.union(maps), std::slice::from_ref(key))?;
                self.list(&[], &[found])?
            }
            ("pick" | "omit" | "unset", [map, keys @ ..]) => {
                let kept = usize::from(function != "pick");
                let result = self.graph.copy(&arguments[..kept])?;
                for key in keys {
                    let value = self.index(map, std::slice::from_ref(key))?;
                    if kept == 0 {
                        self.set(&result, key, &value)?;
                    }
                }
                result
            }
            ("dict", _) => {
                let map = self.graph.copy(&[])?;
                for [key, value] in arguments.as_chunks().0 {
                    self.set(&map, key, value)?;
                }
                map
            }
            ("set", [map, key, value]) => self.set(map, key, value).map(|()| map.clone())?,
            ("merge" | "mergeoverwrite", [target, sources @ ..]) => {
                self.graph.merge(target, &self.graph.union(sources))?;
                self.graph.copy(arguments)?
            }
            ("list" | "tuple", _) => self.list(&[], arguments)?,
            ("append" | "push" | "prepend", [_, items @ ..]) => {
                self.list(&arguments[..1], items)?
            }
            ("first" | "last", [list]) => self.items(list)?,
            ("keys", _) => self
                .items(&self.graph.union(arguments))
                .map(|_| vec![UNTRACKED])?,
            ("deepcopy" | "concat" | "values", _) => self.graph.copy(arguments)?,
            ("compact" | "uniq" | "rest" | "initial" | "reverse" | "without", [list, ..])
            | ("slice" | "sortalpha", [list, ..]) => list.clone(),
            ("default" | "coalesce" | "or", _) => self.graph.union(arguments),
            ("ternary", [choices @ .., _]) => self.graph.union(choices),
            ("and" | "required", [.., last]) => last.clone(),
            ("not" | "empty" | "len" | "eq" | "ne" | "has" | "all" | "any" | "deepequal", _)
            | ("kindis" | "kindof" | "typeis" | "typeof" | "typeislike", _) => vec![UNTRACKED],
            _ => return Ok(None),
        }))
    }
}

impl Surveyor for Follower<'_> {
    type Value = Flow;

    fn literal(&mut self, text: Option<&Str>) -> Result<Flow> {
        let Some(text) = text else {
            return Ok(vec![UNTRACKED]);
        };
        if text.contains_str("{{") {
            self.embedded.insert(text.clone());
        }
        Ok(vec![self.graph.text(text)?])
    }

    fn field(&mut self, value: &Flow, name: &Str) -> Result<Flow> {
        let is_untracked = |id: &Id| self.graph.nodes[*id].kind == Kind::Untracked;
        match name.as_bytes() {
            b"AsMap" => Ok(value.clone()),
            // An untracked context is most likely the chart's own.
            b"Values" if value.is_empty() || value.iter().any(is_untracked) => {
                let tracked = self.graph.take(value, Some(name))?;
                Ok(self.graph.union(&[tracked, vec![self.top]]))
            }
            _ => self.graph.take(value, Some(name)),
        }
    }

    fn items(&mut self, value: &Flow) -> Result<Flow> {
        self.graph.take(value, None)
    }

    fn either(&mut self, old: &Flow, new: &Flow) -> Result<Flow> {
        Ok(self.graph.union(&[old.clone(), new.clone()]))
    }

    fn call(&mut self, function: &str, arguments: &[Flow]) -> Result<Flow> {
        let function = function.trim_start_matches("must").to_ascii_lowercase();
        if let ("include" | "template", [names, dot @ ..]) = (&*function, arguments) {
            let dot = self.graph.union(dot);
            for name in self.graph.names(names) {
                match name {
                    Some(name) => self.include(&name, &dot)?,
                    None => {
                        self.graph.use_whole(&dot);
                        self.unaddressed = self.either(&self.unaddressed.clone(), &dot)?;
                    }
                }
            }
            return Ok(vec![UNTRACKED]);
        }
        if let Some(result) = self.transparent(&function, arguments)? {
            return Ok(result);
        }
        self.graph.use_whole(&self.graph.union(arguments));
        if function.starts_with("from") {
            // A parsed map is often merged into, and must keep what it gets.
            return self.graph.copy(&[vec![UNTRACKED]]);
        }
        Ok(vec![UNTRACKED])
    }

    fn print(&mut self, value: &Flow) -> Result<()> {
        self.graph.use_whole(value);
        Ok(())
    }
}

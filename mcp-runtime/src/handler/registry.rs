//! Finds the handlers that the macros registered, and gathers a server's set.

use super::state::StateType;
use super::{
    DefinitionError, Kind, MountedPrompt, MountedResource, MountedTool, Prompt, Resource, States,
    Tool,
};
use crate::telemetry::Telemetry;

/// The record that a macro leaves for one function.
pub struct Registration {
    /// The function's module.
    pub module: &'static str,
    /// What each `&` parameter needs.
    pub borrows: &'static [fn() -> Option<StateType>],
    /// Builds the handler, with its schema.
    pub build: fn() -> Handler,
}

inventory::collect!(Registration);

impl Registration {
    fn states(&self) -> impl Iterator<Item = StateType> {
        self.borrows.iter().filter_map(|state_type| state_type())
    }

    fn is_within(&self, module: &str) -> bool {
        let rest = self.module.strip_prefix(module);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
    }
}

/// A handler of any sort.
pub enum Handler {
    /// From `#[mcp_tool]`.
    Tool(Tool),
    /// From `#[mcp_prompt]`.
    Prompt(Prompt),
    /// From `#[mcp_resource]`.
    Resource(Resource),
}

impl Handler {
    fn refuse(&self, problem: String) -> DefinitionError {
        match self {
            Self::Tool(tool) => Kind::Tool.refuse(tool.name(), problem),
            Self::Prompt(prompt) => Kind::Prompt.refuse(prompt.name(), problem),
            Self::Resource(resource) => Kind::Resource.refuse(resource.name(), problem),
        }
    }
}

/// The tools, prompts and resources defined in the calling module and below it.
///
/// A library offers its tools with `pub fn tools() -> Handlers { handlers!() }`. The linker drops a
/// crate that nothing names, so calling that function is also what keeps them in the program.
///
/// ```
/// mod weather {
///     /// Gives tomorrow's weather.
///     #[mcp_runtime::mcp_tool]
///     async fn forecast() -> &'static str {
///         "Rain."
///     }
///
///     pub fn tools() -> mcp_runtime::Handlers {
///         mcp_runtime::handlers!()
///     }
/// }
///
/// let server = mcp_runtime::Server::builder("weather", "1.0.0").mount(weather::tools()).build()?;
/// # Ok::<(), mcp_runtime::BuildError>(())
/// ```
#[macro_export]
macro_rules! handlers {
    () => {
        $crate::Handlers::in_module(::core::module_path!())
    };
}

/// A set of tools, prompts and resources to give a server. Make one with [`handlers!`].
#[derive(Default)]
#[must_use]
pub struct Handlers {
    modules: Vec<&'static str>,
    built: Vec<Handler>,
}

/// A server's handlers, instrumented and sorted: tools and prompts by name, resources by URI.
#[derive(Default)]
pub(crate) struct Mounted {
    pub(crate) tools: Vec<MountedTool>,
    pub(crate) prompts: Vec<MountedPrompt>,
    pub(crate) resources: Vec<MountedResource>,
}

impl Handlers {
    #[doc(hidden)]
    pub fn in_module(module: &'static str) -> Self {
        Self {
            modules: vec![module],
            built: Vec::new(),
        }
    }

    pub(crate) fn extend(&mut self, more: impl Into<Self>) {
        let more = more.into();
        self.modules.extend(more.modules);
        self.built.extend(more.built);
    }

    /// Mounts this set, and every registered handler whose states are all among `states`.
    pub(crate) fn mount(
        self,
        states: &States,
        telemetry: &Telemetry,
    ) -> Result<Mounted, DefinitionError> {
        let mut mounted = Mounted::default();
        for handler in self.resolve(states)? {
            match handler {
                Handler::Tool(tool) => mounted.tools.push(tool.mount(telemetry)?),
                Handler::Prompt(prompt) => mounted.prompts.push(prompt.mount(telemetry)?),
                Handler::Resource(resource) => mounted.resources.push(resource.mount(telemetry)?),
            }
        }
        sort_unique(Kind::Tool, &mut mounted.tools, MountedTool::name)?;
        sort_unique(Kind::Prompt, &mut mounted.prompts, MountedPrompt::name)?;
        sort_unique(Kind::Resource, &mut mounted.resources, MountedResource::uri)?;
        Ok(mounted)
    }

    fn resolve(self, states: &States) -> Result<Vec<Handler>, DefinitionError> {
        let mut handlers = self.built;
        for registration in inventory::iter::<Registration> {
            let asked_for = self
                .modules
                .iter()
                .any(|module| registration.is_within(module));
            let has_state = registration.states().next().is_some();
            match registration.states().find(|state| !states.has(state)) {
                None if asked_for || has_state => handlers.push((registration.build)()),
                Some(StateType { name, .. }) if asked_for => {
                    return Err((registration.build)().refuse(format!(
                        "it borrows `{name}`, which the server lacks; pass one to `.state(…)`"
                    )));
                }
                _ => {}
            }
        }
        Ok(handlers)
    }
}

/// Sorts, since the order of registration differs from build to build.
fn sort_unique<T>(kind: Kind, items: &mut [T], key: fn(&T) -> &str) -> Result<(), DefinitionError> {
    items.sort_by(|a, b| key(a).cmp(key(b)));
    match items.windows(2).find(|pair| key(&pair[0]) == key(&pair[1])) {
        Some(pair) => Err(kind.refuse(key(&pair[0]), "the server has two; rename one")),
        None => Ok(()),
    }
}

macro_rules! handlers_from {
    ($($kind:ident),*) => {$(
        impl From<$kind> for Handlers {
            fn from(handler: $kind) -> Self {
                Self { modules: Vec::new(), built: vec![Handler::$kind(handler)] }
            }
        }
    )*};
}

handlers_from!(Tool, Prompt, Resource);

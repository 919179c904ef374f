//! Go's text/template and fmt. A missing map key gives the zero value.
//!
//! ```
//! use std::sync::LazyLock;
//! use go_template::{Context, Functions, Map, Str, Template};
//!
//! static FUNCTIONS: LazyLock<Functions> = LazyLock::new(|| {
//!     let mut functions = Functions::default();
//!     functions.add("shout", |text: Str| text.to_ascii_uppercase());
//!     functions
//! });
//!
//! let template = Template::parse("greeting", "{{ .name | shout }}!".into(), &FUNCTIONS)?;
//! let data: Map = [("name", "world")].into_iter().collect();
//! let text = Context::new(&()).execute_parsed("greeting", &template, data.into())?;
//! assert_eq!(text, "WORLD!");
//! # Ok::<(), go_template::Error>(())
//! ```

/// Implements `From` for each listed source type, by the function beside it.
macro_rules! conversions {
    ($target:ty: $($source:ty => $convert:expr,)+) => {$(
        impl From<$source> for $target {
            #[inline]
            fn from(source: $source) -> Self {
                let convert: fn($source) -> Self = $convert;
                convert(source)
            }
        }
    )+};
}

mod builtins;
mod cache;
mod context;
mod data;
mod error;
mod exec;
pub mod fmt;
mod function;
mod limits;
pub mod number;
mod set;
mod string;
mod survey;
mod syntax;
mod trace;
pub mod unicode;
mod value;

pub use cache::WeakCache;
pub use context::Context;
pub use data::{Data, Table};
pub use error::{Error, ErrorKind, Location, Result};
pub use function::{
    Argument, Function, Functions, IntoFunction, Outcome, Parameter, Rest, wrong_type,
};
pub use limits::{Limit, check_size, nest};
pub use set::TemplateSet;
pub use string::{Str, clip};
pub use survey::Surveyor;
pub use syntax::Template;
pub use trace::{Tag, Tracer};
pub use value::{CollectionType, CycleGuard, Entries, List, Map, Object, Value};

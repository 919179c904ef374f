//! Go's text/template and fmt.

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

mod budget;
mod context;
mod data;
mod error;
pub mod fmt;
mod function;
mod meter;
pub mod number;
mod string;
mod unicode;
mod value;

pub use budget::{Budget, Cancel, Limit, Limits, Usage};
pub use context::Context;
pub use data::{Data, Table};
pub use error::{Error, ErrorKind, Location, Result};
pub use function::{
    Argument, Function, Functions, IntoFunction, Outcome, Parameter, Rest, wrong_type,
};
pub use string::Str;
pub use value::{CollectionType, CycleGuard, Entries, List, Map, Object, ReadLog, Reads, Value};

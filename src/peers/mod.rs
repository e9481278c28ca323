//! `rollcall peers`, which stands in for peer-finder: it runs a command with the members
//! of a StatefulSet, at the start and whenever they change.
//!
//! `finder` is the loop. It asks a `source` for the `group` of peers, which comes from
//! DNS (`srv`) or from the API server (`pods`), and hands that to a `script`.

mod children;
mod error;
mod finder;
mod flags;
mod group;
mod place;
mod pods;
mod script;
mod source;
mod srv;

pub use finder::Finder;
pub use flags::{Flags, with_double_dashes};

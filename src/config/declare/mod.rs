//! How a setting is declared, once, for the flags, the variables, the file, the schema and the manual.

mod heading;
mod key;
mod layer;
mod setting;
mod topic;

pub use heading::Heading;
pub use key::{Key, Repeat, Shape};
pub use layer::Layer;
pub use setting::Setting;
pub(super) use topic::{Topic, key_name, plain_value, topic, topics, written_type};

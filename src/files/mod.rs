//! Reading the files that people write, and following them as they change.

pub mod reload;
pub mod text;

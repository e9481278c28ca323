//! Answers cluster names in the kernel, at each pod's interface.
//!
//! `program.c` is the BPF program, and `layout` has the bytes that it shares with the server.
//! `limits` decides what the settings leave to it, and `entries` what it may say of a name.
//! `table` keeps that in step with the snapshot.
//! `links` attaches it, `counts` reads what it has answered, and `driver` joins them all.

#[cfg(not(feature = "kernel"))]
mod absent;
#[cfg(feature = "kernel")]
mod counts;
#[cfg(feature = "kernel")]
mod driver;
#[cfg(feature = "kernel")]
mod entries;
#[cfg(feature = "kernel")]
mod layout;
#[cfg(feature = "kernel")]
mod limits;
#[cfg(feature = "kernel")]
mod links;
mod parts;
#[cfg(feature = "kernel")]
mod program;
#[cfg(feature = "kernel")]
mod table;
#[cfg(all(test, feature = "kernel"))]
mod tests;

#[cfg(not(feature = "kernel"))]
pub use absent::{Kernel, probe};
#[cfg(feature = "kernel")]
pub use driver::Kernel;
pub use parts::{Parts, pin_folder};
#[cfg(feature = "kernel")]
pub use program::probe;

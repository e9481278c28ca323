//! System calls. Everything that is unsafe, or particular to Linux, is here.

#![allow(unsafe_code)]

mod batch;
pub mod children;
mod file;
mod process;
mod route;
mod socket;

pub use batch::{Inbox, Outbox};
pub use file::{FileVersion, copy_attributes};
pub use process::{host_name, raise_open_file_limit, release_free_memory, unix_time};
pub use route::Route;
pub use socket::{
    bind_lone_udp, bind_tcp, bind_udp, give_up_port, interface_index, join_group, open_udp,
    source_address_for, wake_receiver,
};

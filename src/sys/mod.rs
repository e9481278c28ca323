//! System calls. Everything that is unsafe, or particular to Linux, is here.

#![allow(unsafe_code)]

mod batch;
pub mod children;
mod file;
mod inherit;
pub mod netlink;
mod process;
mod socket;

pub use batch::{Inbox, Outbox, Route};
pub use file::{FileVersion, copy_attributes};
pub use inherit::{activated_sockets, bind_unix, connect_unix, receive_socket, send_socket};
pub use process::{
    host_name, interrupt, prefer_quick_turns, raise_open_file_limit, release_free_memory, unix_time,
};
pub use socket::{
    Acceptor, bind_lone_udp, bind_tcp, bind_udp, give_up_port, has_waiting, interface_index,
    join_group, open_udp, source_address_for, tune_tcp, tune_udp,
};

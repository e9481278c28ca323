//! System calls, behind safe interfaces. Everything that is unsafe, or particular
//! to Linux, is here.

#![allow(unsafe_code)]

mod acceptor;
mod activation;
mod batch;
#[cfg(feature = "kernel")]
mod bpf;
mod capabilities;
pub mod children;
mod file;
#[cfg(target_env = "gnu")]
mod name_services;
pub mod netlink;
mod process;
mod socket;
mod thread;
mod unix_socket;

pub use acceptor::Acceptor;
pub use activation::activated_sockets;
pub use batch::{Flow, Inbox, Outbox};
#[cfg(feature = "kernel")]
pub use bpf::{check_takes_pins, interfaces, time_since_boot};
pub use capabilities::allow_low_ports;
pub use file::{FileVersion, copy_attributes};
#[cfg(target_env = "gnu")]
pub use name_services::use_built_in_name_services;
pub use process::{host_name, raise_open_file_limit, release_free_memory, unix_time};
pub use socket::{
    ReceiveQueue, bind_lone_udp, bind_tcp, bind_udp, give_up_port, has_waiting, interface_index,
    join_group, open_udp, receive_queue, source_address_for, tune_tcp, tune_udp,
};
pub use thread::{interrupt, prefer_quick_turns};
pub use unix_socket::{bind_unix, connect_unix, receive_socket, send_socket};

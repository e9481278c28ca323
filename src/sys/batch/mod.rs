//! Receives and sends datagrams in batches, with buffers that are allocated once.

mod flow;
mod inbox;
mod outbox;
mod pointed_to;
mod slots;

pub use flow::Flow;
pub use inbox::Inbox;
pub use outbox::Outbox;

//! What the listeners and the peers share: accepting connections, TLS, and
//! encryption under a shared secret.

pub mod accept;
pub mod secure;
pub mod tls;

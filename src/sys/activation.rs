//! The sockets that systemd opens for this process (socket activation).

use std::os::fd::OwnedFd;

use listenfd::ListenFd;

/// Takes the TCP and UDP sockets that `LISTEN_FDS` names.
///
/// listenfd owns the step from a number to a socket. It checks that the descriptor
/// is an open socket of the right kind, and marks it close-on-exec, so that no child
/// process inherits it. It also removes the variable, so a second call finds nothing,
/// and no socket gets two owners.
///
/// Call this at the start of the process, before it opens a socket or starts a thread.
pub fn activated_sockets() -> Vec<OwnedFd> {
    let mut passed = ListenFd::from_env();
    let mut sockets = Vec::new();
    for index in 0..passed.len() {
        // A descriptor of another kind is an error, and stays in its place.
        if let Ok(Some(listener)) = passed.take_tcp_listener(index) {
            sockets.push(listener.into());
        } else if let Ok(Some(socket)) = passed.take_udp_socket(index) {
            sockets.push(socket.into());
        }
    }
    sockets
}

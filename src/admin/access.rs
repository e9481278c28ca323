//! Decides who may use the routes that show names and status.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::state::Admin;

/// Who is at the other end of an admin connection.
#[derive(Clone, Copy)]
pub(super) enum Caller {
    At(IpAddr),
    /// On the Unix socket, which only the server's own user can open.
    SameUser,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("this route answers only loopback; use a port-forward, or add --admin-allow")]
    NotLoopback,
    #[error("ask for localhost, or for an address")]
    ForeignHost,
}

/// Runs the route if `caller` may use it, and else answers 403.
pub(super) async fn guard(
    State((admin, caller)): State<(Arc<Admin>, Caller)>,
    request: Request,
    next: Next,
) -> Response {
    match check(&admin, caller, &request) {
        Ok(()) => (SAFETY_HEADERS, next.run(request).await).into_response(),
        Err(refusal) => (StatusCode::FORBIDDEN, format!("{refusal}\n")).into_response(),
    }
}

fn check(admin: &Admin, caller: Caller, request: &Request) -> Result<(), Refusal> {
    let Caller::At(address) = caller else {
        return Ok(());
    };
    let live = admin.parts.live.load();
    let allowed = &live.reloadable.access.admin_allow;
    if allowed.iter().any(|network| network.contains(address)) {
        return Ok(());
    }

    if !address.is_loopback() {
        return Err(Refusal::NotLoopback);
    }
    if !names_this_host(request) {
        return Err(Refusal::ForeignHost);
    }
    Ok(())
}

/// Whether the `Host` header is absent, `localhost` or an address. A web page can point
/// its own name at loopback, and would then read these routes through the operator's browser.
fn names_this_host(request: &Request) -> bool {
    let Some(value) = request.headers().get(header::HOST) else {
        return true;
    };
    let Ok(authority) = Authority::try_from(value.as_bytes()) else {
        return false;
    };
    let host = authority.host().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok()
}

/// These keep a browser from framing, reinterpreting or storing a response.
const SAFETY_HEADERS: [(HeaderName, &str); 3] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

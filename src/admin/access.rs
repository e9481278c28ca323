//! Who may see names and status.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Admin;

#[derive(Clone, Copy)]
pub enum Client {
    At(IpAddr),
    /// On the Unix socket.
    SameUser,
}

pub async fn guard(
    State((admin, client)): State<(Arc<Admin>, Client)>,
    request: Request,
    next: Next,
) -> Response {
    let is_listed = |address: IpAddr| {
        (admin.parts.live.load().reloadable.access.admin_allow.iter())
            .any(|network| network.contains(address))
    };
    let refusal = match client {
        Client::At(address) if is_listed(address) => None,
        Client::At(address) if !address.is_loopback() => {
            Some("this route answers only loopback; use a port-forward, or add --admin-allow\n")
        }
        Client::At(_) if !is_asked_locally(&request) => {
            Some("ask for localhost, or for an address\n")
        }
        _ => None,
    };
    let headers = [
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'self'; frame-ancestors 'none'",
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    match refusal {
        Some(text) => (StatusCode::FORBIDDEN, text).into_response(),
        None => (headers, next.run(request).await).into_response(),
    }
}

/// A web page can point its own name at loopback, and so read through the operator's browser.
fn is_asked_locally(request: &Request) -> bool {
    request.headers().get(header::HOST).is_none_or(|value| {
        Authority::try_from(value.as_bytes()).is_ok_and(|authority| {
            let host = authority.host().trim_matches(['[', ']']);
            host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok()
        })
    })
}

//! Reading requests and writing responses, as several routes do.

use std::collections::BTreeMap;

use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

/// A response with `value` as its JSON body.
pub(super) fn json(value: &impl Serialize) -> Response {
    // Only a map whose keys are not strings can fail, and no response has one.
    let text = serde_json::to_string(value).unwrap_or_default();
    ([(header::CONTENT_TYPE, "application/json")], text).into_response()
}

/// The parameters in the query of `uri`. Of two with one name, the later counts.
pub(super) fn parameters(uri: &Uri) -> BTreeMap<String, String> {
    let query = uri.query().unwrap_or_default();
    form_urlencoded::parse(query.as_bytes())
        .into_owned()
        .collect()
}

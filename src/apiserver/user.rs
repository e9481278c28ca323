//! Brings a kubeconfig's `user` section into the form in which kube reads it as
//! client-go would.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::config::{AuthInfo, ExecConfig};
use secrecy::{ExposeSecret, SecretString};

use super::exec::ClientIdentity;

/// A token that cannot go in an HTTP header. kube would panic on it.
#[derive(Debug, thiserror::Error)]
#[error("its token has a space or a line break inside")]
pub struct BrokenToken;

/// Drops the fields that are empty, which to client-go are absent, and chooses the token.
pub fn normalize(user: &mut AuthInfo) -> Result<(), BrokenToken> {
    let is_blank = |secret: &mut SecretString| secret.expose_secret().trim().is_empty();
    user.token.take_if(is_blank);
    user.client_key_data.take_if(is_blank);
    user.username.take_if(|text| text.is_empty());
    user.client_certificate_data.take_if(|text| text.is_empty());
    for path in [
        &mut user.token_file,
        &mut user.client_certificate,
        &mut user.client_key,
    ] {
        // kube has joined an empty path to the kubeconfig's folder.
        path.take_if(|path| path.is_empty() || path.ends_with('/'));
    }
    choose_token(user)
}

/// As with client-go, a token in a file that can be read wins over one given inline, and
/// blanks around either do not count. kube prefers the inline one, and trims neither.
fn choose_token(user: &mut AuthInfo) -> Result<(), BrokenToken> {
    let in_file = user
        .token_file
        .as_ref()
        .and_then(|path| std::fs::read_to_string(path).ok());
    let token = match in_file.filter(|text| !text.trim().is_empty()) {
        // A file with nothing to trim is left to kube, which reads it again each minute.
        Some(text) if text.trim() == text => None,
        Some(text) => Some(SecretString::from(text)),
        None => user.token.take(),
    };

    user.token = None;
    if let Some(token) = token {
        let token = token.expose_secret().trim();
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(BrokenToken);
        }
        user.token = Some(token.into());
    }
    Ok(())
}

/// Removes the `exec` section, so that kube does not run it, and returns it if it applies.
/// It does not where the user has a token or a password of its own.
pub fn take_plugin(user: &mut AuthInfo) -> Option<ExecConfig> {
    let has_token = user.token.is_some() || user.token_file.is_some();
    let has_password = user.username.is_some() && user.password.is_some();
    let has_other_source = has_token || has_password || user.auth_provider.is_some();
    user.exec.take().filter(|_| !has_other_source)
}

/// Makes `identity` the user's client certificate.
pub fn set_identity(user: &mut AuthInfo, identity: &ClientIdentity) {
    // kube joins the key and the certificate with nothing between them.
    let key = format!("{}\n", identity.key.expose_secret());
    user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    user.client_certificate_data = Some(BASE64_STANDARD.encode(&identity.certificate));
}

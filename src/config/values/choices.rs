//! Settings that take one of a few words.
//!
//! The variants have no doc comments, because clap would print each on a line of its own in the help.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Deserialize;

/// Which `<address>.<namespace>.pod` names exist: none, any, or only those of running pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PodMode {
    Disabled,
    Insecure,
    Verified,
}

/// The least severe messages to log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

/// How a line of the log is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LogFormat {
    Text,
    Json,
}

/// Which upstream is asked first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ForwardPolicy {
    Random,
    Sequential,
}

/// How upstreams are reached. `match` tries TCP first for a client that used it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ForwardProtocol {
    Match,
    PreferUdp,
    ForceTcp,
}

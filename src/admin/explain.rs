//! `/explain`: what is behind an answer, or why there is none.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use super::{Admin, Row};
use crate::answer::listing::{self, Outcome};
use crate::config::{Config, PodMode};
use crate::record::address::reverse_name;
use crate::record::{Name, NameError};
use crate::registry::{Claimant, Store};
use crate::snapshot::Snapshot;
use crate::wire::NameRef;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Explanation {
    pub name: String,
    pub records: Vec<Row>,
    pub origins: Vec<Behind>,
    pub reasons: Vec<String>,
    /// Names that exist, and may have been meant.
    pub similar: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Behind {
    pub object: String,
    pub source: String,
}

pub(super) async fn get(State(admin): State<Arc<Admin>>, uri: Uri) -> Response {
    let text = super::parameters(&uri).remove("name").unwrap_or_default();
    let name = match read_name(text.trim()) {
        Ok(name) => name,
        Err(error) => {
            return (
                StatusCode::BAD_REQUEST,
                format!("{text:?} is no name: {error}\n"),
            )
                .into_response();
        }
    };
    let config = Arc::clone(&admin.parts.live.load().config);
    let Some((mut explanation, name)) = admin
        .parts
        .inspector
        .inspect(move |store| explain(store, &config, &name))
        .await
    else {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    };
    // This reads every name, so it stays off the thread that publishes.
    if explanation.records.is_empty() && explanation.origins.is_empty() {
        let snapshot = admin.parts.current.load_full();
        let search = tokio::task::spawn_blocking(move || similar(&snapshot, &name));
        explanation.similar = search.await.unwrap_or_default();
    }
    super::json(&explanation)
}

/// An address stands for its reverse name.
pub(super) fn read_name(text: &str) -> Result<Name, NameError> {
    let address = text.parse::<IpAddr>().map(reverse_name);
    address.or_else(|_| Name::from_zone_text(text, Some(&Name::root())))
}

/// Also returns the name that counts after rewrites.
pub(super) fn explain(store: &Store, config: &Config, asked: &Name) -> (Explanation, Name) {
    let mut explanation = Explanation {
        name: asked.to_string(),
        ..Explanation::default()
    };
    let (name, outcome) = listing::trace(&store.snapshot, config, asked);
    let mut say = |reason: String| explanation.reasons.push(reason);
    if name != *asked {
        say(format!("a rewrite answers it with the records of {name}"));
    }
    let mut owners = vec![name.clone()];
    match outcome {
        Outcome::Here {
            records,
            owners: giving,
        } => {
            if records.is_empty() {
                say("the name exists only because others lie below it".to_owned());
            }
            if let Some(wildcard) = giving
                .iter()
                .find(|owner| owner.as_ref().is_wildcard() && **owner != name)
            {
                say(format!("it matches the wildcard {wildcard}"));
            }
            explanation.records = records.into_iter().map(Row::from).collect();
            owners.extend(giving.into_iter().filter(|owner| *owner != name));
        }
        Outcome::Missing => {
            say(why_missing(&store.snapshot, config, name.as_ref()));
            // The Service above an endpoint or a port may have a note.
            owners.extend(service_above(config, name.as_ref()).filter(|service| *service != name));
        }
        Outcome::Blocked => say("--block covers it".to_owned()),
        Outcome::Unknown => say(
            "a source has not finished its first listing, so it gets SERVFAIL; see /ready"
                .to_owned(),
        ),
        Outcome::Delegated(cut) => {
            say(format!("{cut} is delegated to other servers"));
            owners.push(cut);
        }
        Outcome::Outside if config.forwarding.covers(name.as_ref()) => {
            say("no zone here answers for it, so it is forwarded".to_owned());
        }
        Outcome::Outside => {
            say("it is outside every zone and is not forwarded, so it gets REFUSED".to_owned())
        }
    }
    owners.dedup();
    for owner in owners {
        for claimant in store.claims_to(owner.as_ref()) {
            explanation.add(&claimant);
        }
    }
    (explanation, name)
}

impl Explanation {
    fn add(&mut self, claimant: &Claimant) {
        for fault in &claimant.faults {
            self.reasons.push(fault.explain(&claimant.origin));
        }
        self.origins.push(Behind {
            object: claimant.origin.to_string(),
            source: claimant.source.name().to_owned(),
        });
    }
}

/// The labels of a name in the cluster domain, from the right.
fn cluster_labels<'n>(
    config: &Config,
    name: NameRef<'n>,
) -> Option<(Vec<String>, Vec<NameRef<'n>>)> {
    let domain = config
        .cluster_domain
        .iter()
        .find(|domain| name.is_within(domain.as_ref()))?;
    let mut names = Vec::from_iter(
        name.suffixes()
            .take_while(|suffix| *suffix != domain.as_ref()),
    );
    names.reverse();
    let first_label = |name: &NameRef<'_>| {
        name.to_string()
            .split('.')
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    Some((names.iter().map(first_label).collect(), names))
}

fn service_above(config: &Config, name: NameRef<'_>) -> Option<Name> {
    let (labels, names) = cluster_labels(config, name)?;
    names
        .get(2)
        .filter(|_| labels[0] == "svc")
        .map(|service| (*service).into())
}

fn why_missing(snapshot: &Snapshot, config: &Config, name: NameRef<'_>) -> String {
    let (labels, names) = cluster_labels(config, name).unwrap_or_default();
    let lacks = |depth: usize| snapshot.get(names[depth]).is_none();
    match Vec::from_iter(labels.iter().map(String::as_str))[..] {
        ["pod", ..] if config.pods == PodMode::Disabled => {
            "pod names are off; see --pods".to_owned()
        }
        ["svc" | "pod", namespace, ..] if lacks(1) => {
            format!("there is no namespace {namespace}, or it is not served")
        }
        ["pod", namespace, ..] => format!("no running pod in {namespace} has that address"),
        ["svc", namespace, service, ..] if lacks(2) => {
            format!("there is no Service {namespace}/{service}, or it is not served")
        }
        ["svc", _, _, protocol, ..] if protocol.starts_with('_') => {
            "the Service has no port of that name and protocol".to_owned()
        }
        ["svc", _, _, endpoint] => format!("the Service has no ready endpoint named {endpoint}"),
        _ => "no source gives this name".to_owned(),
    }
}

/// Those that are a few keystrokes away, that complete it, or that have its first label.
pub(super) fn similar(snapshot: &Snapshot, name: &Name) -> Vec<String> {
    let (wanted, first_label) = (name.to_string(), name.as_ref().labels().next());
    let rank = |known: NameRef<'_>| {
        let text = known.to_string();
        let is_close = text.len().abs_diff(wanted.len()) <= MAX_TYPOS;
        let typos = is_close
            .then(|| strsim::osa_distance(&text, &wanted))
            .filter(|n| *n <= MAX_TYPOS);
        let is_namesake = (known.labels().next() == first_label).then_some(MAX_TYPOS + 1);
        Some((
            text.starts_with(&wanted)
                .then_some(0)
                .or(typos)
                .or(is_namesake)?,
            text,
        ))
    };
    let served = snapshot
        .iter()
        .filter(|records| !records.is_empty() && records.name() != name.as_ref());
    let mut ranked = Vec::from_iter(served.filter_map(|records| rank(records.name())));
    ranked.sort();
    ranked
        .into_iter()
        .take(MAX_SIMILAR)
        .map(|(_, text)| text)
        .collect()
}

const MAX_TYPOS: usize = 2;
const MAX_SIMILAR: usize = 5;

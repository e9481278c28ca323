//! The known differences from CoreDNS. Each rule says what both replies must
//! look like, so that it excuses nothing else.

use std::collections::BTreeSet;

use super::Reply;

pub const SAME_ANSWER: &str = "same answer";

pub struct Case<'a> {
    pub question: &'a str,
    pub ours: &'a Reply,
    pub theirs: &'a Reply,
    /// Our reply to the A query for this name, which is compared in its own right.
    pub ours_for_a: &'a Reply,
    pub ignores_empty_services: bool,
}

/// The row of `docs/reference/coredns.md` that covers this case, if any.
pub fn explain(case: &Case<'_>) -> Option<&'static str> {
    let Case { ours, theirs, .. } = *case;
    if ours == theirs {
        return Some(if ours.answers.is_empty() {
            "same denial"
        } else {
            SAME_ANSWER
        });
    }
    let (name, qtype) = case.question.split_once(' ')?;
    let Some(inner) = name.strip_suffix("cluster.local.") else {
        return outside_the_domain(case, name, qtype);
    };
    let labels: Vec<&str> = inner.split_terminator('.').collect();
    let shapes = (ours.shape(), theirs.shape());
    let is_alias =
        |service: &str| ["outside", "inside", "missing", "ping", "pong"].contains(&service);
    Some(match (labels.as_slice(), qtype, shapes) {
        (_, "SOA" | "TXT", ("NXDOMAIN", "NODATA")) if case.ours_for_a == ours => {
            "SOA or TXT of a missing name"
        }
        (["*" | "any", _, "svc"], _, ("NXDOMAIN", _)) => "Wildcard labels",
        ([], "NS", ("NS", "NODATA")) | (["ns", "dns"], "A", ("A", "NODATA")) => {
            "Name server on loopback"
        }
        (["dns" | "dns-version"] | ["ns", "dns"], _, ("NODATA", "NXDOMAIN")) => {
            "The zone's own names"
        }
        (["ping" | "pong", _, "svc"], _, ("SERVFAIL", "NODATA")) => "ExternalName loop",
        ([service, _, "svc"], _, (_, "NODATA"))
            if is_alias(service)
                && ours
                    .answers
                    .iter()
                    .any(|r| r.starts_with(name) && r.contains(" CNAME ")) =>
        {
            "ExternalName for every type"
        }
        ([_, .., service, _, "svc"], _, ("NXDOMAIN", _)) if is_alias(service) => {
            "Below an ExternalName"
        }
        (["number", _, "svc"], _, ("A" | "NODATA", "NXDOMAIN")) => {
            "ExternalName that is an address"
        }
        ([.., "odd", _, "svc"], _, ("NXDOMAIN", "NODATA" | "CNAME")) => "FQDN slices",
        (["_tcp" | "_udp", _, _, "svc"], _, ("NODATA", "NXDOMAIN")) => "Above an SRV name",
        (["http", "tcp", _, _, "svc"], _, ("NXDOMAIN", _)) => "SRV names without underscores",
        ([port, _, _, _, "svc"], "A" | "AAAA", ("NODATA", "A" | "AAAA"))
            if port.starts_with('_') =>
        {
            "Addresses at an SRV name"
        }
        (["fd01-1--0", "dash", _, "svc"], _, ("AAAA" | "SRV" | "NODATA", "NXDOMAIN")) => FINAL_DASH,
        ([.., "dash", _, "svc"], "SRV", ("SRV", "SRV")) if with_final_zero(theirs) == *ours => {
            FINAL_DASH
        }
        ([_, _, "pod"], "SRV", ("NODATA", "SRV")) => "SRV of a pod name",
        (["fd09--1", "red", "pod"], _, ("AAAA" | "NODATA", "NXDOMAIN")) => "A pod's second address",
        ([.., "svc"], "SRV", ("SRV", "SRV")) => return srv(ours, theirs),
        _ => return None,
    })
}

fn outside_the_domain(case: &Case<'_>, name: &str, qtype: &str) -> Option<&'static str> {
    let Case { ours, theirs, .. } = *case;
    let is_reverse = name.ends_with(".arpa.");
    let is_cluster_ip = name.ends_with(".10.in-addr.arpa.")
        && !name.ends_with(".1.10.in-addr.arpa.")
        || name.ends_with(".6.9.0.0.0.1.0.0.0.0.d.f.ip6.arpa.");
    Some(match (qtype, ours.shape(), theirs.shape()) {
        (_, "REFUSED", "SERVFAIL") if !is_reverse => "Names outside the zones",
        ("PTR", "REFUSED", "NXDOMAIN") => "Unknown reverse names",
        ("PTR", "REFUSED", "PTR") if is_cluster_ip && case.ignores_empty_services => {
            "PTR of an ignored Service"
        }
        ("PTR", "PTR", "PTR") if with_final_zero(theirs) == *ours => FINAL_DASH,
        ("PTR", "PTR", "PTR") if ours.answers == preferred_pointers(theirs) => "PTR preference",
        ("PTR", ..) => return None,
        (_, "REFUSED", "NXDOMAIN" | "NODATA") => "Unknown reverse names",
        (_, "NODATA", "NXDOMAIN" | "NODATA") if is_reverse => "Other types at a reverse name",
        _ => return None,
    })
}

/// Those with a hostname if there are any, each once.
fn preferred_pointers(theirs: &Reply) -> Vec<String> {
    let has_hostname = |record: &String| record.contains(" PTR a.") || record.contains(" PTR b.");
    let mut records = theirs.answers.clone();
    if records.iter().any(has_hostname) {
        records.retain(has_hostname);
    }
    records.dedup();
    records
}

/// The same ports and targets, with even weights and at least CoreDNS's glue.
fn srv(ours: &Reply, theirs: &Reply) -> Option<&'static str> {
    let even_weight = (100 / theirs.answers.len()).to_string();
    let reweighed = theirs.answers.iter().map(|record| {
        let mut fields: Vec<&str> = record.split(' ').collect();
        fields[4] = &even_weight;
        fields.join(" ")
    });
    let is_target = |glue: &String| {
        let owner = format!(" {}", glue.split(' ').next().unwrap());
        ours.answers.iter().any(|record| record.ends_with(&owner))
    };
    let agrees = reweighed.collect::<BTreeSet<_>>().iter().eq(&ours.answers)
        && theirs
            .additionals
            .iter()
            .all(|glue| ours.additionals.contains(glue))
        && ours.additionals.iter().all(is_target);
    agrees.then_some(if ours.additionals == theirs.additionals {
        "SRV weight"
    } else {
        "SRV glue"
    })
}

fn with_final_zero(reply: &Reply) -> Reply {
    let mut reply = reply.clone();
    for record in reply.answers.iter_mut().chain(&mut reply.additionals) {
        *record = record.replace("--.", "--0.");
    }
    reply
}

impl Reply {
    /// The type of the first answer, or else the kind of denial.
    fn shape(&self) -> &str {
        match (self.answers.first(), self.code) {
            (Some(record), _) => record.split(' ').nth(2).unwrap(),
            (None, "NOERROR") => "NODATA",
            (None, code) => code,
        }
    }
}

const FINAL_DASH: &str = "Labels that end in a dash";

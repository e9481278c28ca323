//! Takes down what a server answers, to hold other servers to it.

use std::collections::{BTreeMap, BTreeSet};

use hickory_proto::op::Message;
use hickory_proto::rr::{RData, Record};
use serde_json::Value;

use super::world::POD_ADDRESSES;
use crate::support::process::wait_until_eq;
use crate::support::server::Rollcall;
use crate::support::{client, dns};

/// The replies of one server to questions about all its names, and to those of pods.
#[derive(Default)]
pub struct Answers(BTreeMap<Question, String>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Question {
    client: &'static str,
    /// `NAME TYPE`.
    text: String,
}

impl Answers {
    /// Asks `server` about every record that it lists, and about those that it computes.
    ///
    /// The questions of `earlier` are asked again, which shows what has been deleted.
    pub fn of(server: &Rollcall, earlier: &Self) -> Self {
        let mut questions: BTreeSet<Question> = earlier.0.keys().cloned().collect();
        questions.extend(questions_about_listed_names(server));
        questions.extend(questions_from_pods());

        let with_reply = |question: Question| {
            let reply = question.ask(server);
            (question, reply)
        };
        Self(questions.into_iter().map(with_reply).collect())
    }

    /// Waits until `server` gives each of these replies. `subject` names it in a failure.
    pub fn wait_for(&self, server: &Rollcall, subject: &str) {
        for (question, want) in &self.0 {
            let describe = |reply: &str| format!("{subject}, {question:?}: {reply}");
            wait_until_eq(|| describe(&question.ask(server)), describe(want));
        }
    }
}

impl Question {
    fn ask(&self, server: &Rollcall) -> String {
        let query = dns::with_edns(dns::query(&self.text), 1232);
        show(&client::udp_from(self.client, server.dns, &query).unwrap())
    }
}

fn questions_about_listed_names(server: &Rollcall) -> Vec<Question> {
    let (_, listing) = server.get("/records?format=json");
    let rows: Vec<Value> = serde_json::from_str(&listing).unwrap();
    assert!(!rows.is_empty());

    let mut texts = Vec::from(UNLISTED_QUESTIONS.map(str::to_owned));
    for row in &rows {
        let name = row["name"].as_str().unwrap();
        let own_type = row["type"].as_str().unwrap();
        texts.extend([own_type, "A", "AAAA"].map(|rtype| format!("{name} {rtype}")));
        texts.push(format!("below.{name} A"));
    }

    let client = "127.0.0.1";
    let questions = texts.into_iter().map(|text| Question { client, text });
    questions.collect()
}

/// These depend on the table of pods: their names, their search paths and their right to forward.
fn questions_from_pods() -> Vec<Question> {
    let mut questions = Vec::new();
    for client in POD_ADDRESSES {
        let mut texts = vec!["www.example. A".to_owned()];
        for namespace in ["shop", "leaving", "coming"] {
            let dashed = client.replace('.', "-");
            texts.push(format!("{dashed}.{namespace}.pod.cluster.local. A"));
            texts.push(format!("www.example.{namespace}.svc.cluster.local. A"));
            texts.push(format!("web.shop.{namespace}.svc.cluster.local. A"));
            texts.push(format!("first.empty.{namespace}.svc.cluster.local. A"));
        }
        questions.extend(texts.into_iter().map(|text| Question { client, text }));
    }
    questions
}

/// A reply, without what two right servers may differ in: the order of records, and serials.
fn show(reply: &Message) -> String {
    let mut reply = reply.clone();
    for section in [
        &mut reply.answers,
        &mut reply.authorities,
        &mut reply.additionals,
    ] {
        section.iter_mut().for_each(clear_serial);
        section.sort_by_key(dns::record_text);
    }
    let offers_recursion = reply.metadata.recursion_available;
    format!("{}\nra: {offers_recursion}", dns::show(&reply))
}

fn clear_serial(record: &mut Record) {
    if let RData::SOA(soa) = &mut record.data {
        soa.serial = 0;
    }
}

/// Names that only a rule, a wildcard, a delegation or an upstream gives.
const UNLISTED_QUESTIONS: [&str; 13] = [
    "shop.svc.cluster.local. A",
    "empty.shop.svc.cluster.local. A",
    "db.shop.svc.cluster.local. SRV",
    "web.shop.flat.test. A",
    "any.apps.corp.test. A",
    "any.wild.static.test. AAAA",
    "host.child.static.test. A",
    "www.example. A",
    "www.example. TXT",
    "missing.example. A",
    "blocked.example. A",
    "old.example. A",
    "web.shop.test. A",
];

//! Builds queries, and shows replies as zone-file text, with hickory-proto.

use hickory_proto::op::{Edns, Message, Query};
use hickory_proto::rr::{Name, Record, RecordType};

/// `question` is `NAME TYPE`.
pub fn query(question: &str) -> Message {
    let (name, qtype) = question.rsplit_once(' ').expect("NAME TYPE");
    let numbered = qtype.strip_prefix("TYPE").map(|code| code.parse::<u16>());
    let qtype = numbered.map_or_else(|| qtype.parse().unwrap(), |n| RecordType::from(n.unwrap()));
    let labels = name.split('.').filter(|label| !label.is_empty());
    let name = Name::from_labels(labels.map(str::as_bytes)).unwrap();
    let mut message = Message::query();
    message.metadata.recursion_desired = true;
    message.add_query(Query::query(name, qtype));
    message
}

pub fn with_edns(mut message: Message, size: u16) -> Message {
    let mut edns = Edns::new();
    edns.set_max_payload(size);
    message.set_edns(edns);
    message
}

pub fn rcode(reply: &Message) -> &'static str {
    match u16::from(reply.metadata.response_code) {
        0 => "NOERROR",
        1 => "FORMERR",
        2 => "SERVFAIL",
        3 => "NXDOMAIN",
        4 => "NOTIMP",
        5 => "REFUSED",
        16 => "BADVERS",
        _ => "other",
    }
}

pub fn record_text(record: &Record) -> String {
    let (name, rtype) = (record.name.to_ascii(), record.record_type());
    format!("{name} {} {rtype} {}", record.ttl, record.data)
}

/// The code and flags, then a line for each answer. Authority records begin
/// with `^`, where an SOA is cut short, and additional ones with `+`.
pub fn show(reply: &Message) -> String {
    let mut lines = vec![rcode(reply).to_owned()];
    lines[0].extend(reply.metadata.authoritative.then_some(" aa"));
    lines[0].extend(reply.metadata.truncation.then_some(" tc"));
    lines.extend(reply.answers.iter().map(record_text));
    for record in &reply.authorities {
        lines.push(match record.record_type() {
            RecordType::SOA => format!("^ {} {} SOA", record.name.to_ascii(), record.ttl),
            _ => format!("^ {}", record_text(record)),
        });
    }
    lines.extend(
        reply
            .additionals
            .iter()
            .map(|r| format!("+ {}", record_text(r))),
    );
    lines.join("\n")
}

/// The data of the answers, sorted; or the code, if there are none.
pub fn short(reply: &Message) -> String {
    let mut data: Vec<String> = reply.answers.iter().map(|r| r.data.to_string()).collect();
    data.sort();
    match (data.is_empty(), rcode(reply)) {
        (true, "NOERROR") => "NODATA".to_owned(),
        (true, code) => code.to_owned(),
        (false, _) => data.join(" "),
    }
}

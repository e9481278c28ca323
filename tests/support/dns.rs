//! Builds queries, and shows replies as zone-file text, with hickory-proto.

use hickory_proto::op::{Edns, Message, Query};
use hickory_proto::rr::{Name, RData, Record, RecordType, rdata};

/// A query for `NAME TYPE`, which asks for recursion.
pub fn query(question: &str) -> Message {
    let (name, qtype) = question.rsplit_once(' ').expect("NAME TYPE");
    let qtype = match qtype.strip_prefix("TYPE") {
        Some(code) => RecordType::from(code.parse::<u16>().unwrap()),
        None => qtype.parse().unwrap(),
    };
    // Taken as bytes, so that a label may hold anything but a dot.
    let labels = name.split('.').filter(|label| !label.is_empty());
    let name = Name::from_labels(labels.map(str::as_bytes)).unwrap();

    let mut message = Message::query();
    message.metadata.recursion_desired = true;
    message.add_query(Query::query(name, qtype));
    message
}

/// Adds an OPT record that offers a UDP payload of `size` bytes.
pub fn with_edns(mut message: Message, size: u16) -> Message {
    let mut edns = Edns::new();
    edns.set_max_payload(size);
    message.set_edns(edns);
    message
}

const RCODES: [(u16, &str); 8] = [
    (0, "NOERROR"),
    (1, "FORMERR"),
    (2, "SERVFAIL"),
    (3, "NXDOMAIN"),
    (4, "NOTIMP"),
    (5, "REFUSED"),
    (9, "NOTAUTH"),
    (16, "BADVERS"),
];

/// The name of a reply's response code.
pub fn rcode(reply: &Message) -> &'static str {
    let own = u16::from(reply.metadata.response_code);
    let known = RCODES.iter().find(|(code, _)| *code == own);
    known.map_or("other", |(_, name)| name)
}

/// The code of a reply's extended DNS error (RFC 8914), if it has one.
pub fn extended_error(reply: &Message) -> Option<u16> {
    use hickory_proto::rr::rdata::opt::{EdnsCode, EdnsOption};
    match reply.edns.as_ref()?.option(EdnsCode::from(15))? {
        EdnsOption::Unknown(_, data) => Some(u16::from_be_bytes([data[0], data[1]])),
        other => panic!("{other:?}"),
    }
}

/// A reply to `query`, from text as [`show`] writes it, but with whole SOAs.
pub fn reply(query: &Message, text: &str) -> Message {
    let mut lines = text.lines().map(str::trim);
    let head = lines.next().unwrap();
    let (code, _) = RCODES
        .iter()
        .find(|(_, name)| head.starts_with(name))
        .unwrap();

    let mut reply = query.clone().into_response();
    reply.metadata.response_code = (*code).into();
    reply.metadata.authentic_data = head.contains(" ad");
    for line in lines {
        let section = match line.chars().next() {
            Some('^') => &mut reply.authorities,
            Some('+') => &mut reply.additionals,
            _ => &mut reply.answers,
        };
        section.push(parse_record(line.trim_start_matches(['^', '+', ' '])));
    }
    reply
}

fn parse_record(text: &str) -> Record {
    let fields: Vec<&str> = text.splitn(4, ' ').collect();
    let [name, ttl, rtype, data] = fields[..] else {
        panic!("{text:?} is not NAME TTL TYPE DATA");
    };
    let data = match rtype {
        // The parser would lose the letter case.
        "CNAME" => RData::CNAME(rdata::CNAME(Name::from_ascii(data).unwrap())),
        _ => RData::try_from_str(rtype.parse().unwrap(), data).unwrap(),
    };
    Record::from_rdata(Name::from_ascii(name).unwrap(), ttl.parse().unwrap(), data)
}

/// A record as `NAME TTL TYPE DATA`.
pub fn record_text(record: &Record) -> String {
    let name = record.name.to_ascii();
    let rtype = record.record_type();
    format!("{name} {} {rtype} {}", record.ttl, record.data)
}

/// The code and flags, then a line for each answer. Authority records begin
/// with `^`, where an SOA is cut short, and additional ones with `+`.
pub fn show(reply: &Message) -> String {
    let mut head = rcode(reply).to_owned();
    if reply.metadata.authoritative {
        head += " aa";
    }
    if reply.metadata.truncation {
        head += " tc";
    }

    let mut lines = vec![head];
    lines.extend(reply.answers.iter().map(record_text));
    for record in &reply.authorities {
        lines.push(match record.record_type() {
            RecordType::SOA => format!("^ {} {} SOA", record.name.to_ascii(), record.ttl),
            _ => format!("^ {}", record_text(record)),
        });
    }
    for record in &reply.additionals {
        lines.push(format!("+ {}", record_text(record)));
    }
    lines.join("\n")
}

/// The data of the answers, sorted; or the code, if there are none.
pub fn short(reply: &Message) -> String {
    let mut data: Vec<String> = reply.answers.iter().map(|r| r.data.to_string()).collect();
    data.sort();
    if !data.is_empty() {
        return data.join(" ");
    }
    match rcode(reply) {
        "NOERROR" => "NODATA".to_owned(),
        code => code.to_owned(),
    }
}

//! Builds queries, and shows replies as zone-file text, with hickory-proto.

use hickory_proto::op::{Edns, Message, Query};
use hickory_proto::rr::{Name, RData, Record, RecordType, rdata};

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

pub fn rcode(reply: &Message) -> &'static str {
    let code = u16::from(reply.metadata.response_code);
    RCODES
        .iter()
        .find(|known| known.0 == code)
        .map_or("other", |known| known.1)
}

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
    let mut reply = query.clone().into_response();
    reply.metadata.response_code = RCODES
        .iter()
        .find(|known| head.starts_with(known.1))
        .unwrap()
        .0
        .into();
    reply.metadata.authentic_data = head.contains(" ad");
    for line in lines {
        let section = match line.as_bytes()[0] {
            b'^' => &mut reply.authorities,
            b'+' => &mut reply.additionals,
            _ => &mut reply.answers,
        };
        let fields: Vec<&str> = line
            .trim_start_matches(['^', '+', ' '])
            .splitn(4, ' ')
            .collect();
        let data = match fields[2] {
            // The parser would lose the letter case.
            "CNAME" => RData::CNAME(rdata::CNAME(Name::from_ascii(fields[3]).unwrap())),
            rtype => RData::try_from_str(rtype.parse().unwrap(), fields[3]).unwrap(),
        };
        section.push(Record::from_rdata(
            Name::from_ascii(fields[0]).unwrap(),
            fields[1].parse().unwrap(),
            data,
        ));
    }
    reply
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

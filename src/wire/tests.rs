//! Holds the parser and the writer to hickory-proto.

use hickory_proto::op::{self, Edns, Message};
use hickory_proto::rr::rdata::opt::EdnsOption;
use hickory_proto::rr::{Name, RData, Record, rdata};
use hickory_proto::serialize::binary::{BinEncodable, BinEncoder, NameEncoding};
use proptest::prelude::*;

use super::{HEADER_LEN, NameRef, Owner, Query, Rcode, Reply, Section, Type};
use crate::testing::seeded;

/// Few distinct labels, so that names share suffixes, in more than one case.
fn name() -> impl Strategy<Value = Name> {
    let label = prop_oneof![
        8 => "[abA]{1,2}".prop_map(String::into_bytes),
        1 => prop::collection::vec(any::<u8>(), 1..=63),
    ];
    prop::collection::vec(label, 0..6).prop_filter_map("too long", |l| Name::from_labels(l).ok())
}

fn record() -> impl Strategy<Value = Record> {
    let data = prop_oneof![
        any::<u32>().prop_map(|bits| RData::A(rdata::A(bits.into()))),
        name().prop_map(|name| RData::CNAME(rdata::CNAME(name))),
        name().prop_map(|name| RData::PTR(rdata::PTR(name))),
        name().prop_map(|name| RData::MX(rdata::MX::new(1, name))),
        name().prop_map(|name| RData::SRV(rdata::SRV::new(1, 2, 3, name))),
        (name(), name()).prop_map(|(a, b)| RData::SOA(rdata::SOA::new(a, b, 1, 2, 3, 4, 5))),
        ".{0,60}".prop_map(|text| RData::TXT(
            rdata::TXT::try_new([text.as_bytes()].into_iter()).unwrap()
        )),
    ];
    (name(), any::<u32>(), data).prop_map(|(name, ttl, data)| Record::from_rdata(name, ttl, data))
}

fn message() -> impl Strategy<Value = Message> {
    let edns = any::<(u16, bool, Vec<u8>)>().prop_map(|(size, dnssec_ok, option)| {
        let mut edns = Edns::new();
        edns.set_max_payload(size).set_dnssec_ok(dnssec_ok);
        edns.options_mut().insert(EdnsOption::Unknown(999, option));
        edns
    });
    let extras = prop::collection::vec(record(), 0..3);
    (any::<[u16; 3]>(), name(), prop::option::of(edns), extras).prop_map(
        |([id, qtype, class], name, edns, additionals)| {
            let mut message = Message::query();
            message.metadata.id = id;
            message.add_query(op::Query::query(name, qtype.into()));
            message.queries[0].query_class = class.into();
            message.edns = edns;
            message.additionals = additionals;
            message
        },
    )
}

fn uncompressed(item: &impl BinEncodable) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = BinEncoder::new(&mut bytes);
    encoder.set_name_encoding(NameEncoding::Uncompressed);
    item.emit(&mut encoder).unwrap();
    bytes
}

fn assert_agree(ours: &Query<'_>, theirs: &Message) {
    let question = ours.checked_question().unwrap();
    let expected = &theirs.queries[0];
    assert_eq!(question.name.bytes(), uncompressed(&expected.name));
    assert_eq!(question.qtype.0, u16::from(expected.query_type));
    assert_eq!(question.class, u16::from(expected.query_class));
    assert_eq!(ours.id, theirs.metadata.id);
    assert_eq!(ours.udp_size(), theirs.max_payload());
    let dnssec_ok = theirs.edns.as_ref().map(|edns| edns.flags().dnssec_ok);
    assert_eq!(ours.edns.map(|edns| edns.dnssec_ok), dnssec_ok);
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn reads_what_hickory_writes_and_no_prefix_of_it(message in message()) {
        let packet = message.to_vec().unwrap();
        assert_agree(&Query::parse(&packet).unwrap(), &message);
        for len in HEADER_LEN..packet.len() {
            let cut = Query::parse(&packet[..len]).unwrap();
            prop_assert_eq!(cut.checked_question(), Err(Rcode::FORMERR));
        }
    }

    #[test]
    fn agrees_on_damaged_packets_that_both_accept(
        message in message(),
        edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let mut packet = message.to_vec().unwrap();
        for (at, byte) in edits {
            *at.get_mut(&mut packet) = byte;
        }
        let ours = Query::parse(&packet).filter(|query| query.checked_question().is_ok());
        if let (Some(ours), Ok(theirs)) = (ours, Message::from_vec(&packet)) {
            assert_agree(&ours, &theirs);
        }
    }

    #[test]
    fn hickory_reads_back_each_record_that_fitted(
        message in message(),
        records in prop::collection::vec(record(), 0..60),
        limit in 512..3000usize,
    ) {
        let packet = message.to_vec().unwrap();
        let mut buffer = vec![0xEE; limit];
        let mut reply = Reply::new(&mut buffer, &Query::parse(&packet).unwrap());
        let mut fitted = Vec::new();
        for record in &records {
            let owner = uncompressed(&record.name);
            let data = uncompressed(&record.data);
            let owner = Owner::Name(NameRef::read(&owner).unwrap());
            let rtype = Type(record.record_type().into());
            if reply.push(Section::Answer, owner, rtype, record.ttl, &data).is_ok() {
                fitted.push(uncompressed(record));
            }
        }
        let len = reply.finish(Rcode::NOERROR, None, 1232);
        let read = Message::from_vec(&buffer[..len]).unwrap();
        prop_assert_eq!(read.answers.iter().map(uncompressed).collect::<Vec<_>>(), fitted);
        prop_assert_eq!(&read.queries, &message.queries);
        prop_assert_eq!(read.edns.is_some(), message.edns.is_some());
    }
}

#[test]
fn names_are_compressed() {
    let packet = crate::testing::dns::query("a.example.com. NS")
        .to_vec()
        .unwrap();
    let mut buffer = [0; 512];
    let mut reply = Reply::new(&mut buffer, &Query::parse(&packet).unwrap());
    let owner = Owner::Name(NameRef::stored(b"\x07example\x03com\0"));
    let server = b"\x02ns\x07example\x03com\0";
    reply
        .push(Section::Answer, owner, Type::NS, 1, server)
        .unwrap();
    let len = reply.finish(Rcode::NOERROR, None, 1232);
    let record = b"\xC0\x0E\0\x02\0\x01\0\0\0\x01\0\x05\x02ns\xC0\x0E";
    assert_eq!(&buffer[packet.len()..len], record);
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_whole_message_reads_as_hickory_wrote_it(
        mut message in message(),
        answers in prop::collection::vec(record(), 0..20),
        edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        message.answers = answers;
        let mut packet = message.to_vec().unwrap();
        let ours = super::Message::parse(&packet).unwrap();
        let got = ours.records().map(|r| (r.owner.bytes().to_vec(), r.rtype.0, r.data.to_vec()));
        let want = message.all_sections().map(|r| {
            (uncompressed(&r.name.to_lowercase()), r.record_type().into(), uncompressed(&r.data))
        });
        prop_assert_eq!(got.collect::<Vec<_>>(), want.collect::<Vec<_>>());
        prop_assert!(super::Message::parse(&packet[..packet.len() - 1]).is_none());
        for (at, byte) in edits {
            *at.get_mut(&mut packet) = byte;
        }
        for record in super::Message::parse(&packet).iter().flat_map(|m| m.records()) {
            prop_assert_eq!(NameRef::read(record.owner.bytes()), Some(record.owner));
        }
    }
}

//! A feeder and a follower of any two neighbouring releases come to an agreement.

use super::examples::status;
use super::protobuf::{bytes, later_field, number};
use crate::encoding::feed::FeedMessage;
use crate::encoding::negotiation::{Abilities, Agreement, FeedVersion, Greeting, NegotiationError};
use crate::encoding::v1;

fn choose(follower: Abilities<'_>, greeting: &[u8]) -> Result<Agreement, NegotiationError> {
    match Greeting::read(greeting)? {
        Greeting::Ready(offer) => follower.choose(&offer),
        Greeting::NotReady => panic!("the feeder is not ready"),
    }
}

fn greeting_with_offer(fields: &[Vec<u8>]) -> Vec<u8> {
    [v1::feed::heartbeat(&status()), fields.concat()].concat()
}

#[test]
fn two_servers_of_this_release_speak_version_2() {
    let agreement = choose(Abilities::OWN, &Abilities::OWN.greeting(&status())).unwrap();
    assert_eq!(agreement.version, FeedVersion::V2);
    assert_eq!(Abilities::OWN.accept(&agreement.request()), Ok(agreement));
}

#[test]
fn a_first_release_feeder_gets_the_empty_request_that_it_insists_on() {
    let agreement = choose(Abilities::OWN, &v1::feed::heartbeat(&status())).unwrap();
    assert_eq!(agreement.version, FeedVersion::V1);
    assert_eq!(agreement.request(), b"");
    assert_eq!(
        Greeting::read(&v1::feed::not_ready()),
        Ok(Greeting::NotReady)
    );
}

#[test]
fn a_first_release_follower_sees_a_heartbeat_and_is_fed_in_version_1() {
    let greeting = Abilities::OWN.greeting(&status());
    let seen = v1::feed::Reader::default().read(&greeting);
    assert_eq!(seen, Ok(FeedMessage::Heartbeat(status())));
    assert_eq!(Abilities::OWN.accept(b"").unwrap().version, FeedVersion::V1);
}

#[test]
fn a_later_feeder_is_asked_only_for_what_both_ends_have() {
    let follower = Abilities {
        features: &["both", "only the follower"],
        ..Abilities::OWN
    };
    let greeting = greeting_with_offer(&[
        number(1, 3),
        number(1, 2),
        bytes(2, "only the feeder"),
        bytes(2, "both"),
        later_field(),
    ]);

    let agreement = choose(follower, &greeting).unwrap();

    assert_eq!(agreement.version, FeedVersion::V2);
    assert_eq!(agreement.features, ["both"]);
}

#[test]
fn a_feeder_that_is_too_far_ahead_is_refused_with_its_versions() {
    let outcome = choose(
        Abilities::OWN,
        &greeting_with_offer(&[number(1, 3), number(1, 4)]),
    );
    assert_eq!(outcome, Err(NegotiationError::NoCommonVersion(vec![3, 4])));
}

#[test]
fn a_request_may_have_later_fields_but_may_ask_only_for_what_was_offered() {
    let accept = |fields: &[Vec<u8>]| Abilities::OWN.accept(&fields.concat());
    assert_eq!(
        accept(&[number(1, 2), later_field()]).unwrap().version,
        FeedVersion::V2
    );
    assert_eq!(accept(&[number(1, 3)]), Err(NegotiationError::NotOffered));
    assert_eq!(
        accept(&[number(1, 2), bytes(2, "later")]),
        Err(NegotiationError::NotOffered)
    );
}

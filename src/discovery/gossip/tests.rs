//! What a member makes of the messages and shares of its own release, and of others.

use std::time::Instant;

use foca::Member;

use super::membership::{MemberId, Membership};
use super::messages::{Datagram, Summary};
use super::own::{OwnShare, OwnShares};
use super::served::Served;
use super::sharing::MAX_NAMES;
use super::table::{Parcel, Part, ShareId, ShareTable};
use super::upkeep::assert_own_shares;
use crate::config::Settings;
use crate::encoding::positional::{take, to_bytes};
use crate::encoding::{changes, v1};
use crate::record::{Change, ChangeSet, Name, Origin, RecordsBuilder};

/// A member called `me`, which serves the zone `corp`.
struct Receiver {
    table: ShareTable,
    own_shares: OwnShares,
    served: Served,
}

impl Receiver {
    fn new() -> Self {
        let flags = ["--zone=corp", "--gossip-listen=:3998", "--gossip-secret=s"];
        let zones = Settings::from_flags(&flags).unwrap().startup.zones();
        Self {
            table: ShareTable::default(),
            own_shares: OwnShares::new(),
            served: Served::new(zones, ChangeSet::new()),
        }
    }

    /// The member `one` shares `content`.
    fn hear(&mut self, part: Part, content: &[u8]) -> ChangeSet {
        let id = share_id("one", part);
        self.table.assert_own(id, content, Instant::now());
        self.update()
    }

    fn update(&mut self) -> ChangeSet {
        let changes = self
            .served
            .update(&self.table, "me", &self.own_shares, |_| true);
        changes.unwrap_or_default()
    }
}

fn share_id(member: &str, part: Part) -> ShareId {
    ShareId {
        member: member.to_owned(),
        part,
    }
}

fn hosts_file(names: impl IntoIterator<Item = impl AsRef<str>>) -> Change {
    let mut change = Change::withdrawal(Origin::file("hosts"));
    for name in names {
        let name: Name = name.as_ref().parse().unwrap();
        let mut builder = RecordsBuilder::default();
        builder.add_address(5, [10, 0, 0, 1].into());
        change.records.push(builder.build(name.as_ref()));
    }
    change
}

fn share_of(change: &Change) -> Vec<u8> {
    v1::changes::encode([change.borrowed()])
}

fn faults(changes: &[Change]) -> Vec<String> {
    let mut lines = Vec::new();
    for change in changes {
        lines.extend(
            change
                .faults
                .iter()
                .map(|fault| fault.describe(&change.origin)),
        );
    }
    lines
}

#[test]
fn the_released_messages_open_and_are_what_is_sent() {
    let mut table = ShareTable::default();
    let now = Instant::now();
    let id = share_id("one", Part::LABELS);
    table.assert_own(id.clone(), b"content", now);

    let own = MemberId::new("one".to_owned(), "10.0.0.1:3998".parse().unwrap());
    let other = MemberId::new("two".to_owned(), "[fd00::2]:3998".parse().unwrap());
    let mut membership = Membership::new(own.clone());
    membership.learn(vec![Member::alive(other.clone())]);

    let (_, swim) = membership.poll_packet().unwrap();
    let datagram = Datagram {
        sender: own.address,
        digest: table.digest(),
        swim: &swim,
    };
    let summary = Summary {
        sender: own.clone(),
        versions: table.versions(),
        members: Some(membership.everyone()),
    };
    let sent = to_bytes(&(summary, table.parcel(id, now).unwrap(), datagram));
    let released = crate::testing::format_sample("gossip-1", || sent.clone());
    assert_eq!(sent, released);

    let (_, _, datagram): (Summary, Parcel, Datagram<'_>) = take(&mut &released[..]).unwrap();
    let mut receiver = Membership::new(other);
    receiver.handle_packet(datagram.swim);
    assert!(receiver.knows(&own));
}

#[test]
fn skipped_names_are_faults_of_their_origin_until_it_is_mended() {
    let mut receiver = Receiver::new();

    let changes = receiver.hear(Part::FILES, &share_of(&hosts_file(["a.corp", "a.example"])));
    assert_eq!(changes[0].records.len(), 1);
    let outside = "file hosts at the member one: a.example. is outside every zone; \
                   add a --zone that holds it";
    assert_eq!(faults(&changes), [outside]);

    let too_many = hosts_file((0..=MAX_NAMES).map(|number| format!("n{number}.corp")));
    let changes = receiver.hear(Part::FILES, &share_of(&too_many));
    assert_eq!(changes[0].records.len(), MAX_NAMES);
    let over_limit = "file hosts at the member one: the member shares more than 1000 names; \
                      the rest are skipped";
    assert_eq!(faults(&changes), [over_limit]);

    let changes = receiver.hear(Part::FILES, &share_of(&hosts_file(["a.corp"])));
    assert_eq!(changes.len(), 1);
    assert_eq!(changes[0].faults, []);
}

#[test]
fn an_unreadable_share_is_a_fault_until_it_is_replaced() {
    let mut receiver = Receiver::new();

    let broken = receiver.hear(Part::FILES, &[9, 1, 2]);
    let unreadable = "a share at the member one: its names cannot be read: it has format 9, \
                      which is a later release's; upgrade this server";
    assert_eq!(faults(&broken), [unreadable]);

    let mended = receiver.hear(Part::FILES, &share_of(&hosts_file(["a.corp"])));
    assert!(mended.contains(&Change::withdrawal(broken[0].origin.clone())));
}

#[test]
fn an_own_origin_that_is_not_shared_whole_has_a_fault_until_it_fits() {
    let mut receiver = Receiver::new();
    let share = |cut_short| OwnShare {
        content: Vec::new(),
        name_count: MAX_NAMES,
        cut_short,
    };

    receiver
        .own_shares
        .insert(Part::FILES, share(vec![Origin::file("hosts")]));
    let changes = receiver.update();
    let want = "file hosts at the member me: not all of its names are shared";
    assert!(faults(&changes)[0].starts_with(want));
    assert_eq!(receiver.update(), []);

    receiver.own_shares.insert(Part::FILES, share(Vec::new()));
    assert_eq!(
        receiver.update(),
        [Change::withdrawal(changes[0].origin.clone())]
    );
}

#[test]
fn a_share_in_version_2_is_served() {
    let hosts = hosts_file(["a.corp"]);
    let content = [vec![changes::VERSION], changes::encode([hosts.borrowed()])].concat();
    assert_eq!(
        Receiver::new().hear(Part::FILES, &content)[0].records,
        hosts.records
    );
}

#[test]
fn a_later_part_is_passed_on_but_not_served_and_a_rollback_empties_it() {
    let now = Instant::now();
    let id = share_id("one", Part(40));
    let mut sender = ShareTable::default();
    sender.assert_own(id.clone(), &share_of(&hosts_file(["a.corp"])), now);
    let parcel = sender.parcel(id.clone(), now).unwrap();
    let message = [to_bytes(&parcel), b"and a later addition".to_vec()].concat();

    let mut receiver = Receiver::new();
    receiver
        .table
        .merge(take(&mut &message[..]).unwrap(), now)
        .unwrap();
    assert_eq!(receiver.update(), []);
    assert_eq!(receiver.table.parcel(id.clone(), now), Some(parcel));
    assert_eq!(receiver.table.digest(), sender.digest());

    assert_own_shares(&mut sender, "one", &OwnShares::new(), now);
    assert_eq!(sender.newer_than(&receiver.table.versions()), [id]);
    let (_, emptied) = sender.iter().next().unwrap();
    assert_eq!(v1::changes::decode(&emptied.content), Ok(Vec::new()));
}

//! Decides when to ask the network each question, and writes the queries.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use hickory_proto::op::{Message, MessageType, OpCode, Query};

use super::cache::{InstanceCache, MdnsQuestion};

/// Repeats each question with pauses that double (RFC 6762, section 5.2).
pub struct Questioner {
    /// The question for all instances, which is never settled.
    browse: Schedule,
    /// The questions that the cache has open.
    open: BTreeMap<MdnsQuestion, Schedule>,
}

impl Questioner {
    /// Every question is due at once.
    pub fn new(now: Instant) -> Self {
        Self {
            browse: Schedule::new(now),
            open: BTreeMap::new(),
        }
    }

    /// The packets to send now.
    pub fn poll_queries(&mut self, cache: &InstanceCache, now: Instant) -> Vec<Vec<u8>> {
        let due = Vec::from_iter(self.take_due(cache, now));
        due.chunks(QUESTIONS_IN_PACKET)
            .filter_map(|questions| query(questions, cache, now).to_vec().ok())
            .collect()
    }

    fn take_due(&mut self, cache: &InstanceCache, now: Instant) -> BTreeSet<MdnsQuestion> {
        let mut due = BTreeSet::new();
        if self.browse.take_turn(now) {
            due.insert(cache.browse_question());
        }

        let open = cache.open_questions(now);
        self.open.retain(|question, _| open.contains(question));
        for question in open {
            let schedule = self
                .open
                .entry(question.clone())
                .or_insert(Schedule::new(now));
            if schedule.take_turn(now) {
                due.insert(question);
            }
        }
        due
    }
}

fn query(questions: &[MdnsQuestion], cache: &InstanceCache, now: Instant) -> Message {
    let mut query = Message::new(0, MessageType::Query, OpCode::Query);
    for question in questions {
        query.add_query(Query::query(question.name.clone(), question.rtype));
    }
    if questions.contains(&cache.browse_question()) {
        query.add_answers(cache.known_answers(now).take(KNOWN_ANSWERS_IN_PACKET));
    }
    query
}

/// When to ask one question next.
struct Schedule {
    due_at: Instant,
    next_pause: Duration,
}

impl Schedule {
    fn new(now: Instant) -> Self {
        Self {
            due_at: now,
            next_pause: FIRST_PAUSE,
        }
    }

    /// Returns whether the question is due, and if so moves on to its next turn.
    fn take_turn(&mut self, now: Instant) -> bool {
        if now < self.due_at {
            return false;
        }
        // Up to a tenth longer, so that machines that started together drift apart.
        self.due_at = now + self.next_pause.mul_f64(1.0 + fastrand::f64() / 10.0);
        self.next_pause = (self.next_pause * 2).min(MAX_PAUSE);
        true
    }
}

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// The RFC allows an hour, but a machine whose announcement was lost would wait that long.
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// With the known answers, this many fit an Ethernet frame.
const QUESTIONS_IN_PACKET: usize = 4;
const KNOWN_ANSWERS_IN_PACKET: usize = 8;

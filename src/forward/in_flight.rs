//! Puts a route's table of flights behind a lock, and joins it to the tasks that ask
//! upstreams and to the tasks that wait for them.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{oneshot, watch};

use super::flights::{FlightId, Flights};
use super::key::QueryKey;
use crate::net::shares::{Share, Ticket};
use crate::wire::Message;

/// The upstream queries of one route, and the client queries that wait for them.
#[derive(Clone)]
pub(super) struct InFlight(Arc<Mutex<Table>>);

type Table = Flights<ReplyReceiver, oneshot::Sender<Infallible>>;

/// It changes once: to the reply, or to nothing if no upstream gave one.
type ReplyReceiver = watch::Receiver<Option<Arc<Message>>>;

/// A client query that may wait.
pub(super) struct Joined {
    pub wait: Wait,
    /// Present if it is the first to ask its question.
    pub new_flight: Option<NewFlight>,
    /// The share of the client that lost a waiter to make room for this one.
    pub displaced: Option<Share>,
}

/// What came of asking for a flight that nobody will wait for.
pub(super) enum Refresh {
    Running,
    New(NewFlight),
    NoRoom,
}

/// A flight that is in the table. Whoever gets this must ask the upstreams.
pub(super) struct NewFlight {
    id: FlightId,
    sender: watch::Sender<Option<Arc<Message>>>,
}

/// A client query's place among those that wait, which it gives up when this is dropped.
pub(super) struct Wait {
    reply: ReplyReceiver,
    /// Closes when the table takes the place away.
    place: oneshot::Receiver<Infallible>,
    ticket: Ticket,
    in_flight: InFlight,
}

/// How a [`Wait`] has ended.
pub(super) enum WaitOutcome {
    Replied(Arc<Message>),
    NoReply,
    /// Its place went to a client that had fewer.
    Displaced,
}

impl InFlight {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(Flights::new(limit))))
    }

    /// Has a query of `client` wait for the reply to `key`. A client that is refused gets
    /// its own share as the error.
    pub fn join(&self, client: IpAddr, key: &QueryKey) -> Result<Joined, Share> {
        let (place_sender, place) = oneshot::channel();
        let mut new_flight = None;
        let start = |id| NewFlight::start(id, &mut new_flight);
        let admitted = self
            .table()
            .admit(client, key.bytes(), place_sender, start)?;

        Ok(Joined {
            wait: Wait {
                reply: admitted.flight,
                place,
                ticket: admitted.ticket,
                in_flight: self.clone(),
            },
            new_flight,
            displaced: admitted.displaced,
        })
    }

    /// Asks for a flight for `key` that will only fill the cache.
    pub fn refresh(&self, key: &QueryKey) -> Refresh {
        let mut new_flight = None;
        let start = |id| NewFlight::start(id, &mut new_flight);
        let has_flight = self.table().refresh(key.bytes(), start);
        match new_flight {
            Some(flight) => Refresh::New(flight),
            None if has_flight => Refresh::Running,
            None => Refresh::NoRoom,
        }
    }

    /// Takes `flight` out of the table, and gives its waiters the reply.
    pub fn end(&self, flight: NewFlight, reply: Option<Arc<Message>>) {
        self.table().end(&flight.id);
        flight.sender.send_replace(reply);
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl NewFlight {
    /// Returns when the flight has made room for another, and no query waits for it.
    pub async fn given_up(&self) {
        self.sender.closed().await;
    }

    /// Puts the flight in `slot`, and returns the end of it that the table keeps.
    fn start(id: FlightId, slot: &mut Option<Self>) -> ReplyReceiver {
        let (sender, receiver) = watch::channel(None);
        *slot = Some(Self { id, sender });
        receiver
    }
}

impl Wait {
    /// Returns when the flight has ended, or the place is lost.
    pub async fn outcome(mut self) -> WaitOutcome {
        tokio::select! {
            biased;
            // However the flight ends, its value then says whether there is a reply.
            _ = self.reply.changed() => {}
            _ = &mut self.place => return WaitOutcome::Displaced,
        }
        let reply = self.reply.borrow().clone();
        reply.map_or(WaitOutcome::NoReply, WaitOutcome::Replied)
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.in_flight.table().leave(self.ticket);
    }
}

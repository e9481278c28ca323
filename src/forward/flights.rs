//! Decides which client queries may wait for a route's upstreams, and which upstream
//! queries may run. It does no I/O.
//!
//! A flight is one upstream query, and a waiter is a client query that waits for one. The
//! route's limit holds for each of the two. While there is room, one client may take all of
//! it. When there is none, the client with the most waiters gives way.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use crate::net::shares::{Share, Shares, Ticket};

/// The flights of one route, and their waiters. The table keeps an `F` for each flight and
/// a `W` for each waiter, and drops it when that flight or waiter has to make room.
pub(super) struct Flights<F, W> {
    limit: usize,
    waiters: Shares<Waiter<W>>,
    /// By the bytes of their questions' keys.
    running: HashMap<Arc<[u8]>, Running<F>>,
    /// The keys of the flights that have no waiter, such as prefetches, by their numbers.
    unattended: BTreeMap<u64, Arc<[u8]>>,
    next_number: u64,
}

/// Tells a flight from the earlier and later ones for the same question.
#[derive(Clone)]
pub(super) struct FlightId {
    key: Arc<[u8]>,
    number: u64,
}

/// A client query that may wait.
pub(super) struct Admitted<F> {
    /// For [`Flights::leave`].
    pub ticket: Ticket,
    pub flight: F,
    /// The share of the client that lost a waiter to make room for this one.
    pub displaced: Option<Share>,
}

struct Running<F> {
    id: FlightId,
    waiters: usize,
    handle: F,
}

struct Waiter<W> {
    flight: FlightId,
    _handle: W,
}

impl<F: Clone, W> Flights<F, W> {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            waiters: Shares::default(),
            running: HashMap::new(),
            unattended: BTreeMap::new(),
            next_number: 0,
        }
    }

    /// Lets a query of `client` wait for the flight of `key`, and calls `start` if there is
    /// none yet. A client that is refused gets its own share as the error.
    pub fn admit(
        &mut self,
        client: IpAddr,
        key: &[u8],
        waiter: W,
        start: impl FnOnce(FlightId) -> F,
    ) -> Result<Admitted<F>, Share> {
        let displaced = self.make_room_for_waiter(client)?;

        let running = match self.running.get_mut(key) {
            Some(running) => running,
            None => {
                self.make_room_for_flight();
                self.insert_flight(key, start)
            }
        };
        running.waiters += 1;
        let id = running.id.clone();
        let flight = running.handle.clone();
        self.unattended.remove(&id.number);

        let waiter = Waiter {
            flight: id,
            _handle: waiter,
        };
        Ok(Admitted {
            ticket: self.waiters.insert(client, 1, waiter),
            flight,
            displaced,
        })
    }

    /// Calls `start` for a flight that nobody will wait for, if there is none for `key` and
    /// there is room to spare. Returns whether `key` now has a flight.
    pub fn refresh(&mut self, key: &[u8], start: impl FnOnce(FlightId) -> F) -> bool {
        if self.running.contains_key(key) {
            return true;
        }
        if self.running.len() >= self.limit {
            return false;
        }
        let id = self.insert_flight(key, start).id.clone();
        self.unattended.insert(id.number, id.key);
        true
    }

    /// Frees the place of a waiter, unless it was displaced. Its flight goes on.
    pub fn leave(&mut self, ticket: Ticket) {
        if let Some(taken) = self.waiters.remove(ticket) {
            self.detach(taken.value.flight);
        }
    }

    /// Lets the next query for the flight's question start a flight of its own.
    pub fn end(&mut self, flight: &FlightId) {
        if self.find(flight).is_some() {
            self.running.remove(&flight.key);
            self.unattended.remove(&flight.number);
        }
    }

    fn make_room_for_waiter(&mut self, client: IpAddr) -> Result<Option<Share>, Share> {
        if self.waiters.total() < self.limit {
            return Ok(None);
        }

        // Two clients whose shares differ by one would only take turns to displace each other.
        let own = self.waiters.share_of(client);
        let most = self.waiters.largest().map_or(0, |largest| largest.amount);
        if most <= own.amount + 1 {
            return Err(own);
        }

        // The oldest waiter is the likeliest to be for a name that gets no answer.
        let taken = self.waiters.remove_from_largest().ok_or(own)?;
        self.detach(taken.value.flight);
        Ok(Some(taken.from))
    }

    /// There are fewer waiters than the limit by now. So if the flights are at the limit,
    /// one of them has no waiter.
    fn make_room_for_flight(&mut self) {
        if self.running.len() >= self.limit
            && let Some((_, key)) = self.unattended.pop_first()
        {
            self.running.remove(&key);
        }
    }

    fn insert_flight(&mut self, key: &[u8], start: impl FnOnce(FlightId) -> F) -> &mut Running<F> {
        let id = FlightId {
            key: key.into(),
            number: self.next_number,
        };
        self.next_number += 1;

        let entry = self.running.entry(Arc::clone(&id.key));
        entry.or_insert(Running {
            handle: start(id.clone()),
            waiters: 0,
            id,
        })
    }

    /// Counts one waiter less for a flight, if that still runs.
    fn detach(&mut self, flight: FlightId) {
        let Some(running) = self.find(&flight) else {
            return;
        };
        running.waiters -= 1;
        if running.waiters == 0 {
            self.unattended.insert(flight.number, flight.key);
        }
    }

    fn find(&mut self, flight: &FlightId) -> Option<&mut Running<F>> {
        let running = self.running.get_mut(&flight.key)?;
        (running.id.number == flight.number).then_some(running)
    }
}

#[cfg(test)]
mod tests {
    use std::rc::{Rc, Weak};

    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;
    use crate::testing::seeded;

    /// The table, and what a test can see of its flights and waiters from outside. Only the
    /// table keeps their handles alive.
    struct Route {
        table: Flights<Rc<()>, Rc<()>>,
        flights: Vec<SeenFlight>,
        waiters: Vec<SeenWaiter>,
    }

    struct SeenFlight {
        id: FlightId,
        handle: Weak<()>,
        has_ended: bool,
    }

    struct SeenWaiter {
        host: u8,
        ticket: Ticket,
        handle: Weak<()>,
        flight: Weak<()>,
    }

    fn is_kept(handle: &Weak<()>) -> bool {
        handle.strong_count() > 0
    }

    fn start(flights: &mut Vec<SeenFlight>, id: FlightId) -> Rc<()> {
        let handle = Rc::new(());
        flights.push(SeenFlight {
            id,
            handle: Rc::downgrade(&handle),
            has_ended: false,
        });
        handle
    }

    impl Route {
        fn new(limit: usize) -> Self {
            Self {
                table: Flights::new(limit),
                flights: Vec::new(),
                waiters: Vec::new(),
            }
        }

        fn ask(&mut self, host: u8, name: u8) -> bool {
            let waiter = Rc::new(());
            let handle = Rc::downgrade(&waiter);
            let client = IpAddr::from([10, 0, 0, host]);
            let start = |id| start(&mut self.flights, id);
            let Ok(admitted) = self.table.admit(client, &[name], waiter, start) else {
                return false;
            };
            self.waiters.push(SeenWaiter {
                host,
                ticket: admitted.ticket,
                handle,
                flight: Rc::downgrade(&admitted.flight),
            });
            true
        }

        fn waiting(&self) -> impl Iterator<Item = &SeenWaiter> {
            self.waiters.iter().filter(|waiter| is_kept(&waiter.handle))
        }

        fn counts(&self) -> [usize; HOSTS as usize] {
            let mut counts = [0; _];
            for waiter in self.waiting() {
                counts[usize::from(waiter.host)] += 1;
            }
            counts
        }

        fn check_ask(&mut self, host: u8, name: u8) {
            let before = self.counts();
            let own = before[usize::from(host)];
            let most = before.into_iter().max().unwrap();
            let has_room = before.iter().sum::<usize>() < self.table.limit;

            assert_eq!(self.ask(host, name), has_room || most > own + 1);
            for (before, after) in before.into_iter().zip(self.counts()) {
                if after < before {
                    assert!(!has_room && before == most && after == most - 1);
                }
            }
        }

        fn check_limits(&self) {
            let running = self.flights.iter().filter(|flight| is_kept(&flight.handle));
            assert!(running.count() <= self.table.limit);
            assert!(self.waiting().count() <= self.table.limit);

            for flight in &self.flights {
                let was_given_up = !flight.has_ended && !is_kept(&flight.handle);
                let mut waiting = self.waiting();
                let has_waiter = waiting.any(|waiter| waiter.flight.ptr_eq(&flight.handle));
                assert!(!(was_given_up && has_waiter));
            }
        }
    }

    #[derive(Clone, Debug)]
    enum Step {
        Ask { host: u8, name: u8 },
        Refresh { name: u8 },
        Leave(Index),
        End(Index),
    }

    const HOSTS: u8 = 3;
    const NAMES: u8 = 10;

    fn step() -> impl Strategy<Value = Step> {
        prop_oneof![
            4 => (0..HOSTS, 0..NAMES).prop_map(|(host, name)| Step::Ask { host, name }),
            1 => (0..NAMES).prop_map(|name| Step::Refresh { name }),
            2 => any::<Index>().prop_map(Step::Leave),
            1 => any::<Index>().prop_map(Step::End),
        ]
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn only_the_largest_share_gives_way_and_no_waiter_loses_its_flight(
            limit in 1..8_usize,
            steps in prop::collection::vec(step(), 0..80),
        ) {
            let mut route = Route::new(limit);
            route.check_ask(0, 0);
            for step in steps {
                match step {
                    Step::Ask { host, name } => route.check_ask(host, name),
                    Step::Refresh { name } => {
                        route.table.refresh(&[name], |id| start(&mut route.flights, id));
                    }
                    Step::Leave(index) => route.table.leave(index.get(&route.waiters).ticket),
                    Step::End(index) => {
                        let flight = index.get_mut(&mut route.flights);
                        flight.has_ended = true;
                        route.table.end(&flight.id);
                    }
                }
                route.check_limits();
            }

            for waiter in &route.waiters {
                route.table.leave(waiter.ticket);
            }
            for flight in &route.flights {
                route.table.end(&flight.id);
            }
            prop_assert_eq!(route.table.waiters.total(), 0);
            prop_assert!(route.table.running.is_empty() && route.table.unattended.is_empty());
        }
    }

    #[test]
    fn one_client_may_take_every_place_until_others_come() {
        let mut route = Route::new(9);
        for name in 0..20 {
            route.ask(0, name);
        }
        assert_eq!(route.counts(), [9, 0, 0]);

        for name in 20..40 {
            for host in 0..HOSTS {
                route.ask(host, name);
            }
        }
        assert_eq!(route.counts(), [3, 3, 3]);
    }
}

//! Feeds followers: a snapshot, and then each change.

mod log;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::time::timeout;

use crate::encoding::encode;
use crate::encoding::feed::{HEARTBEAT_INTERVAL, Header, Status};
use crate::health::freshness::Freshness;
use crate::metrics::{Metrics, Refusals};
use crate::net::secure::{Channel, Keys};
use crate::registry::{Delta, Inspector, RegistryBuilder, StoredChange};
use crate::snapshot::Current;
use log::{Log, TooSlow};

pub struct Feeder {
    keys: Keys,
    current: Current,
    inspector: Inspector,
    freshness: Freshness,
    log: watch::Sender<Log>,
    /// Shared by all who connect at about the same time.
    snapshot: Mutex<Weak<Encoded>>,
    /// A crowd takes turns, so that the followers already here stay current.
    snapshot_turns: Semaphore,
    refusals: Refusals,
}

struct Encoded {
    parts: Vec<Vec<u8>>,
    /// The position in the log of the first change that it lacks.
    position: u64,
    made: Instant,
}

impl Feeder {
    pub fn new(
        registry: &mut RegistryBuilder,
        keys: Keys,
        freshness: &Freshness,
        metrics: &Arc<Metrics>,
    ) -> Arc<Self> {
        let feeder = Arc::new(Self {
            keys,
            current: registry.current(),
            inspector: registry.inspector(),
            freshness: freshness.clone(),
            log: watch::Sender::default(),
            snapshot: Mutex::default(),
            snapshot_turns: Semaphore::new(SNAPSHOTS_AT_ONCE),
            refusals: metrics.refusals("feed"),
        });
        let own = Arc::clone(&feeder);
        registry.observe(move |delta| own.record(delta));
        feeder
    }

    pub async fn listen(self: Arc<Self>, listener: TcpListener) {
        let admit = |(stream, address): (TcpStream, SocketAddr)| {
            let feeder = Arc::clone(&self);
            async move {
                match feeder.greet(stream).await {
                    Ok(channel) => _ = tokio::spawn(feeder.feed(channel, address)),
                    Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                        (feeder.refusals).note(format_args!("refused to feed {address}: {error}"));
                    }
                    // A follower that was only looking around.
                    Err(_) => {}
                }
            }
        };
        crate::net::accept::bounded((MAX_GREETINGS, GREETING_TIME), || listener.accept(), admit)
            .await;
    }

    fn record(&self, delta: &Delta<'_>) {
        // Until the first listings are in, nobody is fed, and so nobody needs these.
        if !delta.was_complete {
            return;
        }
        let header = Header::Changes {
            serial: delta.serial,
            status: self.status(),
        };
        let message = header.with(&encode(delta.changes.iter().map(StoredChange::borrowed)));
        self.log
            .send_modify(|log| log.push(message.into(), Instant::now()));
    }

    async fn greet(&self, stream: TcpStream) -> io::Result<Channel> {
        let mut channel = Channel::accept(stream, &self.keys).await?;
        if !self.current.load().is_complete() {
            channel.send(&Header::NotReady.with(&[])).await?;
            return Err(io::ErrorKind::WouldBlock.into());
        }
        channel.send(&self.heartbeat()).await?;
        channel.receive(0).await?;
        Ok(channel)
    }

    async fn feed(self: Arc<Self>, mut channel: Channel, address: SocketAddr) {
        self.freshness.add_follower(address);
        let outcome = self.stream(&mut channel).await;
        self.freshness.remove_follower(address);
        if let Err(error) = outcome
            && error.kind() == io::ErrorKind::TimedOut
        {
            (self.refusals).note(format_args!(
                "dropped the follower {address}, which is too slow"
            ));
        }
    }

    async fn stream(self: &Arc<Self>, channel: &mut Channel) -> io::Result<()> {
        let mut position = self.send_snapshot(channel).await?;
        let mut log = self.log.subscribe();
        loop {
            let next = log.borrow_and_update().get(position);
            match next.map_err(|TooSlow| io::ErrorKind::TimedOut)? {
                Some(message) => {
                    channel.send(&message).await?;
                    position += 1;
                }
                None if timeout(HEARTBEAT_INTERVAL, log.changed()).await.is_ok() => {}
                None => channel.send(&self.heartbeat()).await?,
            }
        }
    }

    async fn send_snapshot(self: &Arc<Self>, channel: &mut Channel) -> io::Result<u64> {
        let mut ready =
            std::pin::pin!(async { (self.snapshot_turns.acquire().await, self.encoded().await) });
        let (_turn, snapshot) = loop {
            match timeout(HEARTBEAT_INTERVAL, &mut ready).await {
                Ok((turn, snapshot)) => break (turn, snapshot.ok_or(io::ErrorKind::BrokenPipe)?),
                Err(_) => channel.send(&self.heartbeat()).await?,
            }
        };
        for part in &snapshot.parts {
            channel.send(part).await?;
        }
        // A shared snapshot may be some seconds old, and a follower must not go
        // back in time. So it gets the changes since then before it may publish.
        let (end, serial) = (self.log.borrow().end(), self.current.load().serial());
        for position in snapshot.position..end {
            let message = self.log.borrow().get(position).ok().flatten();
            channel
                .send(&message.ok_or(io::ErrorKind::TimedOut)?)
                .await?;
        }
        let status = self.status();
        channel
            .send(&Header::End { serial, status }.with(&[]))
            .await?;
        Ok(end)
    }

    async fn encoded(self: &Arc<Self>) -> Option<Arc<Encoded>> {
        let mut shared = self.snapshot.lock().await;
        let is_usable = |snapshot: &Arc<Encoded>| {
            snapshot.made.elapsed() < SNAPSHOT_LIFE
                && self.log.borrow().get(snapshot.position).is_ok()
        };
        if let Some(snapshot) = shared.upgrade().filter(is_usable) {
            return Some(snapshot);
        }
        let feeder = Arc::clone(self);
        let inspect = move |store: &crate::registry::Store| {
            (Vec::from_iter(store.all()), feeder.log.borrow().end())
        };
        let (all, position) = self.inspector.inspect(inspect).await?;
        let part = |held: &[StoredChange]| {
            Header::Part.with(&encode(held.iter().map(StoredChange::borrowed)))
        };
        let parts =
            tokio::task::spawn_blocking(move || all.chunks(ORIGINS_IN_PART).map(part).collect());
        let (parts, made) = (parts.await.ok()?, Instant::now());
        let snapshot = Arc::new(Encoded {
            parts,
            position,
            made,
        });
        *shared = Arc::downgrade(&snapshot);
        let kept = Arc::clone(&snapshot);
        tokio::spawn(async move {
            tokio::time::sleep(SNAPSHOT_LIFE).await;
            drop(kept);
        });
        Some(snapshot)
    }

    fn heartbeat(&self) -> Vec<u8> {
        Header::Heartbeat(self.status()).with(&[])
    }

    fn status(&self) -> Status {
        Status {
            age: self.freshness.age(),
            progress: self.freshness.progress(),
            path: self.freshness.path(),
            followers: self.freshness.follower_count() as u32,
        }
    }
}

const MAX_GREETINGS: usize = 512;
const GREETING_TIME: Duration = Duration::from_secs(10);
const SNAPSHOTS_AT_ONCE: usize = 8;
const SNAPSHOT_LIFE: Duration = Duration::from_secs(10);
const ORIGINS_IN_PART: usize = 256;

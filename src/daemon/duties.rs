//! The work that only one process may do at a time, while an old and a new one overlap.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use tokio::net::{TcpListener, UdpSocket};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Server;
use crate::mirror::{HostsConfigMap, HostsFile, HostsView};
use crate::server::{notify, quic};

pub(super) struct Duties<'s> {
    server: &'s Server,
    stop: CancellationToken,
    tasks: TaskTracker,
}

impl<'s> Duties<'s> {
    pub fn start(server: &'s Server) -> io::Result<Self> {
        let (stop, tasks) = Default::default();
        let duties = Self {
            server,
            stop,
            tasks,
        };
        duties.start_peers()?;
        duties.start_listeners()?;
        duties.start_mirrors()?;
        Ok(duties)
    }

    /// What the mirrors have written stays.
    pub async fn stop(self) {
        self.stop.cancel();
        self.tasks.close();
        let _ = tokio::time::timeout(STOP_TIME, self.tasks.wait()).await;
    }

    fn start_peers(&self) -> io::Result<()> {
        let Server {
            sockets,
            sources,
            responder,
            ..
        } = self.server;
        for (listener, feeder) in sockets.feed.iter().zip(sources.feeder.iter().cycle()) {
            tracing::info!("feeding followers on {}", listener.local_addr()?);
            self.spawn("the feed", Arc::clone(feeder).listen(share(listener)?));
        }
        if let Some(((socket, listener), gossip)) =
            sockets.gossip.as_ref().zip(sources.gossip.clone())
        {
            let (socket, listener) = (UdpSocket::from_std(socket.try_clone()?)?, share(listener)?);
            self.spawn(
                "gossip",
                async move { gossip.run(&socket, &listener).await },
            );
        }
        let secondaries = responder.config.transfers.transfer_notify.iter();
        for (&secondary, serials) in secondaries.zip(sources.serials.iter().cycle()) {
            self.spawn(
                "a notifier",
                notify::run(Arc::clone(responder), secondary, serials.clone()),
            );
        }
        Ok(())
    }

    fn start_listeners(&self) -> io::Result<()> {
        let Server {
            sockets,
            responder,
            admin,
            identity,
            ..
        } = self.server;
        for (socket, identity) in sockets.quic.iter().zip(identity.iter().cycle()) {
            tracing::info!("serving DNS over QUIC on {}", socket.local_addr()?);
            let tls = identity.server_config("doq")?;
            self.spawn(
                "a QUIC listener",
                quic::listen(socket.try_clone()?, tls, Arc::clone(responder))?,
            );
        }
        for listener in &sockets.admin {
            self.spawn("the admin port", Arc::clone(admin).listen(share(listener)?));
            tracing::info!(
                "serving status, /health, /ready and /metrics on http://{}",
                listener.local_addr()?
            );
        }
        Ok(())
    }

    fn start_mirrors(&self) -> io::Result<()> {
        let Server {
            sources,
            responder,
            lifecycle,
            ..
        } = self.server;
        let config = &responder.config;
        let metrics = &responder.metrics;
        let view = || {
            HostsView::new(
                Arc::clone(&sources.current),
                &config.startup.mirrors,
                config.startup.zones(),
            )
        };
        let interval = config.mirrors.update_interval;
        if let Some(path) = config.mirrors.hosts_file.clone() {
            let writes_early = config.mdns.mdns || config.gossip.listen().is_some();
            let mirror = HostsFile::new(path, view(), interval, writes_early, metrics);
            let stop = self.stop.clone();
            let running = self.tasks.token();
            thread::Builder::new().name("hosts".into()).spawn(move || {
                mirror.run(&stop);
                drop(running);
            })?;
        }
        if let Some(target) = config.mirrors.hosts_configmap.clone() {
            let mirror = HostsConfigMap::new(
                target,
                view(),
                interval,
                config.api_access(),
                sources.freshness.clone(),
                Arc::clone(metrics),
            );
            self.tasks.spawn(mirror.run(self.stop.clone()));
        }
        if let Some(state) = sources.state.clone() {
            let (interval, lifecycle) = (config.operation.state_interval, lifecycle.clone());
            self.spawn("the writer of the state", async move {
                // The first write should not be spent on half the sources.
                let _ = tokio::time::timeout(interval, lifecycle.ready()).await;
                state.keep(interval).await;
            });
        }
        Ok(())
    }

    fn spawn<T>(&self, part: &'static str, task: impl Future<Output = T> + Send + 'static) {
        let task = self.server.lifecycle.guard(part, task);
        self.tasks
            .spawn(self.stop.clone().run_until_cancelled_owned(task));
    }
}

fn share(listener: &std::net::TcpListener) -> io::Result<TcpListener> {
    TcpListener::from_std(listener.try_clone()?)
}

const STOP_TIME: Duration = Duration::from_secs(2);

//! Every port that the config names: bound here, or taken from another process.

use std::net::{TcpListener, UdpSocket};
use std::os::fd::OwnedFd;

use anyhow::Context;

use crate::config::Config;
use crate::daemon::Failure;
use crate::server::handover::Predecessor;
use crate::server::{Binder, Bound};

pub struct Sockets {
    pub plain: Vec<Bound>,
    pub tls: Vec<TcpListener>,
    pub https: Vec<TcpListener>,
    pub quic: Vec<UdpSocket>,
    pub admin: Vec<TcpListener>,
    pub feed: Vec<TcpListener>,
    pub gossip: Option<(UdpSocket, TcpListener)>,
    pub are_activated: bool,
    /// All of them again, for a successor.
    pub all: Vec<OwnedFd>,
}

impl Sockets {
    /// `activated` are those from systemd.
    pub fn open(
        config: &Config,
        activated: Vec<OwnedFd>,
    ) -> Result<(Self, Option<Predecessor>), Failure> {
        let folder = config.operation.state_dir.as_deref();
        let found = folder.filter(|_| activated.is_empty()).map(|folder| {
            Predecessor::find(folder).with_context(|| {
                format!(
                    "cannot take over from the server that uses {}; stop that first",
                    folder.display()
                )
            })
        });
        let (predecessor, inherited) = found.transpose()?.flatten().unzip();
        let are_activated = !activated.is_empty();
        let mut binder = Binder::new(inherited.unwrap_or(activated));
        let (offered, encryption) = (binder.unused().len(), &config.encryption);
        let plain = binder.dns(&config.listen, config.worker_count())?;
        if predecessor.is_some() && binder.unused().len() == offered {
            return Err(Failure::usage(
                "--state-dir belongs to a running server that listens elsewhere; stop that, or give each its own",
            ));
        }
        let mut sockets = Self {
            plain,
            are_activated,
            tls: binder.streams(&encryption.tls_listen, "--tls-listen")?,
            https: binder.streams(&encryption.https_listen, "--https-listen")?,
            quic: binder.datagrams(&encryption.quic_listen, "--quic-listen")?,
            admin: binder.streams(&config.admin_listen, "--admin-listen")?,
            feed: binder.streams(&config.feed.feed_listen, "--feed-listen")?,
            gossip: (config.gossip.listen())
                .map(|at| binder.pair(at, "--gossip-listen"))
                .transpose()?,
            all: Vec::new(),
        };
        if let Some(address) = binder.unused().first().filter(|_| are_activated) {
            return Err(Failure::usage(format!(
                "systemd passed a socket for {address}; add that to --listen, or remove it from the unit"
            )));
        }
        sockets.all = binder.into_sockets();
        Ok((sockets, predecessor))
    }
}

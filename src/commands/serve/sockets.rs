//! Every port that the config names: bound here, or taken from another process.

use std::net::{TcpListener, UdpSocket};
use std::os::fd::OwnedFd;

use anyhow::Context;

use crate::commands::Failure;
use crate::config::Config;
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
    /// All of them again, for a successor.
    pub all: Vec<OwnedFd>,
}

impl Sockets {
    /// `activated` are those from systemd.
    pub fn open(
        config: &Config,
        activated: Vec<OwnedFd>,
    ) -> Result<(Self, Option<Predecessor>), Failure> {
        let folder = config.holding.state_dir.as_deref();
        let found = folder.filter(|_| activated.is_empty()).map(|folder| {
            std::fs::create_dir_all(folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
            Predecessor::find(folder).with_context(|| {
                format!(
                    "cannot take over from the server that uses {}; stop that first",
                    folder.display()
                )
            })
        });
        let (predecessor, inherited) = found.transpose()?.flatten().unzip();
        let mut binder = Binder::new(inherited.unwrap_or(activated));
        let (offered, encryption) = (binder.unused().len(), &config.encryption);
        let mut sockets = Self {
            plain: binder.dns(&config.listen, config.worker_count())?,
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
        match (&predecessor, binder.unused().as_slice()) {
            (None, [address, ..]) => Err(Failure::usage(format!(
                "systemd passed a socket for {address}; add that to --listen, or remove it from the unit"
            ))),
            (Some(_), unused) if unused.len() == offered => Err(Failure::usage(
                "--state-dir belongs to a running server that listens elsewhere; stop that, or give each its own",
            )),
            _ => {
                sockets.all = binder.into_sockets();
                Ok((sockets, predecessor))
            }
        }
    }
}

//! Builds snapshots from file text, and asks them questions, for unit tests.

#[path = "../../tests/support/dns.rs"]
pub mod dns;
pub mod fuzz;
#[cfg(test)]
mod saved_files;

use std::sync::Arc;

use hickory_proto::op::Message;

use crate::answer::{Context, Outside, Relay, Unavailable, answer};
use crate::config::{Config, Forward, ZoneFile};
use crate::discovery::apex;
use crate::discovery::files::Format;
use crate::discovery::hosts::Hosts;
use crate::discovery::kubernetes::{Index, Manifests};
use crate::discovery::zone_file::ZoneFiles;
use crate::policy::{Policy, Requester, UpstreamsId};
use crate::record::{Change, Name, Severity};
use crate::registry::Store;
use crate::wire::{self, MAX_MESSAGE, NameRef, Query, Transport, Type};

pub struct Fixture {
    pub store: Store,
    pub config: Arc<Config>,
    pub policy: Policy,
    pub client: std::net::IpAddr,
    pub listener: std::net::SocketAddr,
    /// Replies by question, which may have the address of one upstream in front. Any other
    /// question is NXDOMAIN upstream.
    pub upstream: Vec<(&'static str, &'static str)>,
    searched: std::cell::RefCell<Vec<Name>>,
    folder: tempfile::TempDir,
    manifests: Manifests,
    hosts: Hosts,
}

/// The faults of the parts that were skipped, or why the file was rejected.
type Loaded = Result<Vec<String>, String>;

impl Fixture {
    pub fn new(flags: &[&str]) -> Self {
        let config = Config::from_flags(&[&["--manifests=unused"], flags].concat()).unwrap();
        Self::with(Arc::new(config))
    }

    fn with(config: Arc<Config>) -> Self {
        let (own_address, mut store) = (["192.0.2.53".parse().unwrap()], Store::default());
        let index = Index::new(Arc::new(config.startup.kubernetes()), &own_address);
        store.apply(apex::zones(
            config.further_zones(),
            &own_address,
            config.ttl,
        ));
        Self {
            store,
            policy: Policy::compile(&config.reloadable, config.startup.cluster_names.autopath),
            config,
            listener: ([127, 0, 0, 1], 53).into(),
            client: [10, 1, 0, 1].into(),
            upstream: Vec::new(),
            searched: Default::default(),
            folder: tempfile::tempdir().unwrap(),
            manifests: Manifests::new(index),
            hosts: Hosts::new(5),
        }
    }

    /// A cluster with the objects of a manifest that has no faults.
    pub fn cluster(flags: &[&str], manifest: &str) -> Self {
        let mut fixture = Self::new(flags);
        assert_eq!(fixture.load("cluster.yaml", manifest), Ok(vec![]));
        fixture
    }

    /// Loads, or reloads, a file. Its name says which format it has.
    pub fn load(&mut self, name: &str, content: impl AsRef<[u8]>) -> Loaded {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        let file = ZoneFile {
            origin: None,
            path: path.clone(),
        };
        let format: &mut dyn Format = match name.rsplit('.').next() {
            Some("zone") => &mut ZoneFiles::new(vec![file], 5),
            Some("hosts") => &mut self.hosts,
            _ => &mut self.manifests,
        };
        let outcome = format.load(&path);
        let source = crate::record::Source::named("manifests");
        let changes = format.take_changes();
        let skipped_objects = errors_in(&changes);
        self.store.apply_from(source, changes);

        let folder = format!("{}/", self.folder.path().display());
        let text = |error: &dyn ToString| error.to_string().replace(&folder, "");
        let skipped_parts = outcome.map_err(|error| text(&error))?;
        let skipped_parts = skipped_parts.iter().map(|error| text(error));
        let skipped_objects = skipped_objects.iter().map(|error| text(error));
        Ok(skipped_parts.chain(skipped_objects).collect())
    }

    /// The context of a query from `self.client` to `self.listener`.
    pub fn context(&self, transport: Transport, rotation: u32) -> Context<'_> {
        Context {
            policy: &self.policy,
            requester: Requester {
                address: self.client,
                listener: self.listener,
            },
            transport,
            max_udp_size: self.config.startup.transport.max_udp_size,
            rotation,
        }
    }

    pub fn exchange(&self, packet: &[u8], transport: Transport, rotation: u32) -> Option<Vec<u8>> {
        let context = self.context(transport, rotation);
        let (mut buffer, query) = (vec![0xEE; MAX_MESSAGE], Query::parse(packet)?);
        let mut upstreams = Upstreams(self);
        let may_forward =
            self.policy.forwards() && self.policy.may_forward(self.client, &self.store.snapshot);
        let outside = may_forward.then_some(&mut upstreams as _);
        let answered = answer(&self.store.snapshot, &query, context, outside, &mut buffer).unwrap();
        buffer.truncate(answered.len);
        Some(buffer)
    }

    pub fn send(&self, query: &Message, transport: Transport) -> Message {
        let reply = self.exchange(&query.to_vec().unwrap(), transport, 0);
        Message::from_vec(&reply.unwrap()).unwrap()
    }

    pub fn short(&self, question: &str) -> String {
        dns::short(&self.send(&dns::query(&expand(question)), Transport::Tcp))
    }

    /// Checks a table of replies. A line with `?` asks, and the lines up to the
    /// next are the reply as [`dns::show`] gives it.
    #[track_caller]
    pub fn check(&self, table: &str) {
        let table = expand(table);
        let lines: Vec<&str> = table
            .lines()
            .map(str::trim)
            .filter(|l| !l.is_empty())
            .collect();
        assert!(!lines.is_empty());
        for case in lines.chunk_by(|_, next| !next.starts_with('?')) {
            let question = case[0].strip_prefix("? ").unwrap();
            let got = dns::show(&self.send(&dns::query(question), Transport::Tcp));
            let want = case[1..].join("\n");
            assert!(got == want, "{question}\n--- got\n{got}\n--- want\n{want}");
        }
    }
}

/// The faults in `changes` that are errors, as the log would give them.
fn errors_in(changes: &[Change]) -> Vec<String> {
    let mut errors = Vec::new();
    for change in changes {
        for fault in &change.faults {
            if fault.severity() == Severity::Error {
                errors.push(fault.describe(&change.origin));
            }
        }
    }
    errors
}

struct Upstreams<'f>(&'f Fixture);

impl Outside for Upstreams<'_> {
    fn lookup(
        &mut self,
        upstreams: UpstreamsId,
        name: NameRef<'_>,
        qtype: Type,
    ) -> Result<Relay, Unavailable> {
        assert!(
            !name.to_string().ends_with("cluster.local."),
            "{name} went upstream"
        );
        let forwarding = &self.0.policy.forwardings()[upstreams.index()];
        let is_own_ds = qtype == Type::DS && forwarding.suffix.as_ref() == name;
        assert!(!is_own_ds, "DS went to the stub");

        let mut questions = vec![format!("{name} {qtype}")];
        if let Forward::Upstream(address) = &forwarding.upstreams[0] {
            questions.push(format!("{address} {name} {qtype}"));
        }
        let mut replies = self.0.upstream.iter();
        let known = replies.find(|(question, _)| questions.iter().any(|asked| asked == question));
        let reply = known.map_or("NXDOMAIN\n^ . 9 SOA a. b. 1 1 1 1 9", |(_, reply)| reply);
        Ok(Relay {
            message: upstream_reply(reply),
            max_ttl: 30,
            age: 0,
            is_stale: false,
        })
    }

    fn note_search(&self, _: std::net::IpAddr, bare: NameRef<'_>) {
        self.0.searched.borrow_mut().push(bare.into());
    }

    fn was_search_noted(&self, _: std::net::IpAddr, bare: NameRef<'_>) -> bool {
        self.0.searched.borrow().contains(&bare.into())
    }

    fn node_search(&self) -> Option<Arc<Vec<Name>>> {
        Some(Arc::new(
            self.0.config.reloadable.upstreams.autopath_search.clone(),
        ))
    }
}

/// Reads a reply as [`dns::show`] writes it, but with whole SOAs.
pub fn upstream_reply(text: &str) -> Arc<wire::Message> {
    let packet = dns::reply(&dns::query(". NS"), &expand(text))
        .to_vec()
        .unwrap();
    Arc::new(wire::Message::parse(&packet).unwrap())
}

/// Shorthands for the tables: `~` ends a name in the cluster domain.
fn expand(text: &str) -> String {
    text.replace("NXDOMAIN!", "NXDOMAIN aa\n^ cluster.local. 5 SOA")
        .replace("NODATA!", "NOERROR aa\n^ cluster.local. 5 SOA")
        .replace('~', ".cluster.local.")
}

/// A manifest of a Service in the namespace `shop`.
pub fn service(name: &str, spec: &str) -> String {
    format!("---\nkind: Service\nmetadata: {{name: {name}, namespace: shop}}\nspec: {{{spec}}}\n")
}

/// A manifest of a Pod.
pub fn pod(namespace: &str, name: &str, spec: &str, status: &str) -> String {
    format!(
        "---\nkind: Pod\nmetadata: {{name: {name}, namespace: {namespace}}}\n\
         spec: {{{spec}}}\nstatus: {{{status}}}\n"
    )
}

/// A manifest of a slice of the Service whose name comes before the last dash.
pub fn slice(name: &str, ports: &str, endpoints: &str) -> String {
    let service = name.rsplit_once('-').unwrap().0;
    format!(
        "---\nkind: EndpointSlice\nmetadata: {{name: {name}, namespace: shop, \
         labels: {{kubernetes.io/service-name: {service}}}}}\n\
         ports: [{ports}]\nendpoints: [{endpoints}]\n"
    )
}

/// A file in a released format, which must open for ever. With `ROLLCALL_NEW_FORMAT`
/// set, a sample that does not exist yet is made from `current`.
pub fn format_sample(name: &str, current: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    let path = format!("{}/tests/formats/{name}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("ROLLCALL_NEW_FORMAT").is_some() && !std::fs::exists(&path).unwrap() {
        std::fs::write(&path, current()).unwrap();
    }
    std::fs::read(path).unwrap()
}

/// The same cases on every run.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

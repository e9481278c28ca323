//! Takes upstreams, and the node's search domains, from resolv.conf files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::Forwarder;
use crate::config::{Forward, UpstreamAddress};
use crate::files::reload::Reloadable;
use crate::files::text::{self, FileError};
use crate::record::Name;

pub struct ResolvConfs {
    forwarder: Arc<Forwarder>,
    files: BTreeMap<PathBuf, ResolvConf>,
}

#[derive(Debug, Default)]
struct ResolvConf {
    servers: Vec<UpstreamAddress>,
    /// Nothing if a domain could not be read, so that the path is not known.
    search: Option<Vec<Name>>,
}

impl ResolvConfs {
    pub fn new(forwarder: Arc<Forwarder>) -> Self {
        let files = BTreeMap::new();
        Self { forwarder, files }
    }
}

impl Reloadable for ResolvConfs {
    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
        let (file, mut faults) = read(path)?;
        if file.servers.is_empty() {
            let message = "has no nameserver; add one, or give --forward an address";
            // At the start this is not fatal: the cluster's names do not depend on it.
            faults.push(FileError::new(path, message));
            if self.files.contains_key(path) {
                return Err(faults.swap_remove(0));
            }
        }
        self.files.insert(path.to_owned(), file);
        Ok(faults)
    }

    fn commit(&mut self, _: Instant) {
        let config = &self.forwarder.config.forwarding;
        let servers = config.forward.iter().flat_map(|forward| match forward {
            Forward::Upstream(address) => std::slice::from_ref(address),
            Forward::File(path) => self.files.get(path).map_or(&[][..], |file| &file.servers),
        });
        self.forwarder.set_upstreams(&Name::root(), servers);
        if config.autopath_search.is_empty() {
            let first = config.resolv_confs().find_map(|path| self.files.get(path));
            let search = first.and_then(|file| file.search.clone());
            self.forwarder.node_search.store(search.map(Arc::new));
        }
    }
}

#[cfg(any(test, rollcall_fuzz))]
pub fn read_nameservers(path: &Path) -> Result<Vec<UpstreamAddress>, FileError> {
    Ok(read(path)?.0.servers)
}

fn read(path: &Path) -> Result<(ResolvConf, Vec<FileError>), FileError> {
    let (mut servers, mut search, mut faults) = (Vec::new(), Some(Vec::new()), Vec::new());
    text::for_each_line(path, |number, line| {
        let mut words = line
            .split(['#', ';'])
            .next()
            .unwrap_or_default()
            .split_whitespace();
        match words.next().map(str::to_ascii_lowercase).as_deref() {
            Some("nameserver") => {
                let word = words.next().unwrap_or_default();
                match crate::config::socket_address(word, 53) {
                    Ok(socket) => servers.push(socket.into()),
                    Err(error) => {
                        faults.push(FileError::at(path, number, format!("{word:?}: {error}")))
                    }
                }
            }
            // The last such line counts. The kubelet passes no `domain` line on to pods.
            Some("search") => {
                search = words
                    .filter(|w| *w != ".")
                    .map(|w| w.parse().ok())
                    .collect()
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok((ResolvConf { servers, search }, faults))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_servers_and_the_last_search_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = "; note\nsearch old\nNAMESERVER\t10.0.0.1 # main\nnameserver fe80::1%lo\n\
                    nameserver dns.example\nnameserver fe80::1%gone0\noptions new-one\nsearch A.test. .";
        std::fs::write(&file, text).unwrap();
        let (conf, faults) = read(file.path()).unwrap();
        let servers: Vec<String> = conf.servers.iter().map(ToString::to_string).collect();
        assert_eq!(servers, ["10.0.0.1:53", "[fe80::1%1]:53"]);
        assert_eq!(conf.search, Some(vec!["a.test".parse().unwrap()]));
        assert!(
            faults[0]
                .to_string()
                .contains(":5: \"dns.example\": write an IP address")
        );
        assert!(
            faults[1]
                .to_string()
                .contains(":6: \"fe80::1%gone0\": there is no interface")
        );
    }
}

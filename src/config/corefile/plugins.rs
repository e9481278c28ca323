//! What each of CoreDNS's plugins becomes.

use std::net::IpAddr;

use serde_json::Value;

use super::imported::Imported;
use super::parser::Directive;

/// One server block's share of the import.
pub struct Block<'b> {
    imported: &'b mut Imported,
    zones: Vec<String>,
}

pub fn import_block(imported: &mut Imported, server: &Directive) {
    match server.words()[..] {
        ["import", pattern] => return unresolved_import(imported, server, pattern),
        _ if server.block.is_empty() => {
            return imported.refuse(server, "this server block is empty");
        }
        _ => {}
    }
    let binds = server
        .block
        .iter()
        .filter(|directive| directive.words[0] == "bind");
    let hosts = Vec::from_iter(binds.flat_map(|bind| &bind.words[1..]).map(String::as_str));
    let mut zones = Vec::new();
    for key in server
        .words
        .iter()
        .flat_map(|word| word.split(','))
        .filter(|key| !key.is_empty())
    {
        let (scheme, rest) = key.split_once("://").unwrap_or(("dns", key));
        let (setting, default_port) = match scheme {
            "dns" => ("listen", "53"),
            "tls" => ("tls-listen", "853"),
            "https" => ("https-listen", "443"),
            "quic" => ("quic-listen", "853"),
            _ => return imported.refuse(server, "rollcall has no such transport"),
        };
        let (zone, port) = rest.rsplit_once(':').unwrap_or((rest, default_port));
        for host in if hosts.is_empty() { &[""][..] } else { &hosts } {
            let host = if host.contains(':') {
                format!("[{host}]")
            } else {
                (*host).to_owned()
            };
            imported.add(server, setting, format!("{host}:{port}"));
        }
        zones.push(zone_name(zone));
    }
    // A link-local address is NodeLocal DNSCache's, whose own flags put it on the node.
    if hosts.iter().any(|host| host.starts_with("169.254.")) {
        for host in hosts.iter().filter(|host| host.parse::<IpAddr>().is_ok()) {
            imported.add(server, "node-address", *host);
        }
    }
    let mut block = Block { imported, zones };
    server
        .block
        .iter()
        .for_each(|directive| block.import(directive));
}

impl Block<'_> {
    fn import(&mut self, directive: &Directive) {
        let (out, words) = (&mut *self.imported, directive.words());
        match words[..] {
            ["kubernetes", ref zones @ ..] => return self.kubernetes(directive, zones),
            ["forward", from, ref upstreams @ ..] if !upstreams.is_empty() => {
                return self.forward(directive, from, upstreams);
            }
            ["cache", ref arguments @ ..] => return self.cache(directive, arguments),
            ["hosts", ref arguments @ ..] => return self.hosts(directive, arguments),
            ["template", "ANY" | "IN", rtype, ref zones @ ..] => {
                return self.template(directive, rtype, zones);
            }
            ["import", pattern] => unresolved_import(out, directive, pattern),
            // rollcall always does these.
            [
                "errors" | "loop" | "reload" | "bind" | "any" | "cancel" | "multisocket",
                ..,
            ]
            | ["loadbalance"]
            | ["loadbalance", "round_robin"] => {}
            ["log"] | ["log", "."] => out.set(directive, "log-queries", true),
            ["debug"] => out.set(directive, "log-level", "debug"),
            ["health", ref address @ ..] => {
                out.add(directive, "admin-listen", admin_address(address, ":8080"))
            }
            ["ready", ref address @ ..] => {
                out.add(directive, "admin-listen", admin_address(address, ":8181"))
            }
            ["prometheus", ref address @ ..] => {
                out.add(
                    directive,
                    "admin-listen",
                    admin_address(address, "127.0.0.1:9153"),
                );
                out.set(directive, "coredns-metrics", true);
            }
            ["autopath", "@kubernetes"] => out.set(directive, "autopath", true),
            ["bufsize", size] => out.set(directive, "max-udp-size", number(size)),
            ["tls", certificate, key] => {
                out.set(directive, "tls-cert", certificate);
                out.set(directive, "tls-key", key);
            }
            ["file", path, ref zones @ ..] => {
                for zone in self.zones_or_own(zones) {
                    self.imported
                        .add(directive, "zone-file", format!("{zone}={path}"));
                }
            }
            ["rewrite", "stop" | "continue", ref rule @ ..] | ["rewrite", ref rule @ ..] => {
                return self.rewrite(directive, rule);
            }
            ["transfer"] => {}
            _ => return out.refuse(
                directive,
                "rollcall has nothing like it; CoreDNS can keep this part, and forward the rest",
            ),
        }
        for option in &directive.block {
            match (words[0], &option.words()[..]) {
                ("health", ["lameduck", time]) => {
                    self.imported.set(option, "shutdown-delay", *time)
                }
                ("errors", _) | ("file", ["reload", _]) => {}
                ("transfer", ["to", targets @ ..]) => targets
                    .iter()
                    .for_each(|target| self.transfer(option, target)),
                _ => self.imported.refuse(option, NO_OPTION),
            }
        }
    }

    fn kubernetes(&mut self, directive: &Directive, zones: &[&str]) {
        let is_reverse = |zone: &str| zone.ends_with(".arpa") || zone.contains('/');
        for zone in self
            .zones_or_own(zones)
            .into_iter()
            .filter(|zone| !is_reverse(zone))
        {
            self.imported.add(directive, "cluster-domain", zone);
        }
        let (out, mut pods, mut has_kubeconfig) = (&mut *self.imported, "disabled", false);
        for option in &directive.block {
            match option.words()[..] {
                ["pods", mode] => pods = mode,
                ["ttl", seconds] => out.set(option, "ttl", number(seconds)),
                ["namespaces", ref names @ ..] => names
                    .iter()
                    .for_each(|name| out.add(option, "namespace", *name)),
                ["labels", ref terms @ ..] => out.set(option, "service-selector", terms.join(" ")),
                ["namespace_labels", ref terms @ ..] => {
                    out.set(option, "namespace-selector", terms.join(" "))
                }
                ["endpoint_pod_names"] => out.set(option, "endpoint-pod-names", true),
                ["ignore", "empty_service"] => out.set(option, "ignore-empty-services", true),
                ["kubeconfig", path] => {
                    out.set(option, "kubeconfig", path);
                    has_kubeconfig = true;
                }
                // CoreDNS itself has long ignored these two.
                ["upstream" | "resyncperiod", ..] => {}
                ["fallthrough", ref zones @ ..]
                    if !zones.is_empty() && zones.iter().all(|z| is_reverse(&zone_name(z))) => {}
                ["fallthrough", ..] => out.refuse(
                    option,
                    "names in the cluster domain never go upstream; a zone file can add to them",
                ),
                _ => out.refuse(option, NO_OPTION),
            }
        }
        out.set(directive, "pods", pods);
        if !has_kubeconfig {
            out.set(directive, "in-cluster", true);
        }
    }

    fn forward(&mut self, directive: &Directive, from: &str, upstreams: &[&str]) {
        let (mut scheme, mut tls_name) = ("", String::new());
        for option in &directive.block {
            let out = &mut *self.imported;
            match option.words()[..] {
                ["force_tcp"] => scheme = "tcp://",
                ["tls_servername", name] => tls_name = format!("#{name}"),
                ["prefer_udp"] => out.set(option, "forward-protocol", "prefer-udp"),
                ["max_concurrent", count] => {
                    out.set(option, "forward-max-in-flight", number(count))
                }
                ["policy", "round_robin"] => out.note(option, "upstreams are picked at random"),
                ["policy", policy] => out.set(option, "forward-policy", policy),
                ["tls", authority] => out.set(option, "forward-tls-ca", authority),
                ["tls"] => {}
                ["expire" | "health_check" | "max_fails", ..] => {
                    out.note(option, "rollcall has fixed times for this")
                }
                _ => out.refuse(option, NO_OPTION),
            }
        }
        let zones = if from == "." {
            self.zones.clone()
        } else {
            vec![zone_name(from)]
        };
        for (zone, &upstream) in zones
            .iter()
            .flat_map(|zone| upstreams.iter().map(move |upstream| (zone, upstream)))
        {
            let out = &mut *self.imported;
            let upstream = match upstream.strip_prefix("dns://").unwrap_or(upstream) {
                // NodeLocal DNSCache fills these two in when it starts.
                "__PILLAR__CLUSTER__DNS__" => {
                    if !zone.ends_with(".arpa") {
                        out.add(directive, "cluster-domain", zone.as_str());
                        out.set(directive, "in-cluster", true);
                        out.note(directive, "rollcall answers these itself; on many nodes, use `follow` in place of `in-cluster`");
                    }
                    continue;
                }
                "__PILLAR__UPSTREAM__SERVERS__" => "/etc/resolv.conf".to_owned(),
                tls if tls.starts_with("tls://") => format!("{tls}{tls_name}"),
                path if path.contains('/') => {
                    if !scheme.is_empty() {
                        out.set(directive, "forward-protocol", "force-tcp");
                    }
                    path.to_owned()
                }
                address => format!("{scheme}{address}"),
            };
            match zone.as_str() {
                "." => out.add(directive, "forward", upstream),
                zone => out.add(directive, "stub-domain", format!("{zone}={upstream}")),
            }
        }
    }

    /// There is one cache, so the block for all other names sets it.
    fn cache(&mut self, directive: &Directive, arguments: &[&str]) {
        let is_main = self.zones.iter().any(|zone| zone == ".");
        if let Some(seconds) = arguments
            .first()
            .filter(|word| is_main && word.parse::<u32>().is_ok())
        {
            self.imported
                .set(directive, "cache-max-ttl", format!("{seconds}s"));
        }
        for option in &directive.block {
            let domains = self
                .imported
                .settings
                .get("cluster-domain")
                .and_then(Value::as_array);
            let is_cluster = |zone: &&str| {
                domains.is_some_and(|all| all.contains(&zone_name(zone).into()))
                    || *zone == "cluster.local"
            };
            match option.words()[..] {
                ["prefetch", ..] | ["serve_stale"] => {}
                ["serve_stale", time, ..] if is_main => {
                    self.imported.set(option, "cache-stale", time)
                }
                // The cluster's own names are never cached.
                ["disable", _, ref zones @ ..]
                    if !zones.is_empty() && zones.iter().all(is_cluster) => {}
                ["success" | "denial" | "serve_stale" | "servfail", ..] => {
                    self.imported.note(
                        option,
                        "there is one cache; see `cache-size`, `cache-max-ttl` and `cache-stale`",
                    );
                }
                _ => self.imported.refuse(option, NO_OPTION),
            }
        }
    }

    fn hosts(&mut self, directive: &Directive, arguments: &[&str]) {
        let is_entry = |option: &Directive| option.words[0].parse::<IpAddr>().is_ok();
        if !arguments.is_empty() || !directive.block.iter().any(is_entry) {
            self.imported.add(
                directive,
                "hosts-source",
                *arguments.first().unwrap_or(&"/etc/hosts"),
            );
        }
        if arguments.len() > 1 {
            self.imported.note(
                directive,
                "every name in the file is served, not only those in these zones",
            );
        }
        if !directive
            .block
            .iter()
            .any(|option| option.words[0] == "fallthrough")
        {
            self.imported.note(
                directive,
                "names that the file lacks are not denied; add a `zone` for that",
            );
        }
        for option in &directive.block {
            match option.words()[..] {
                ["fallthrough" | "reload", ..] => {}
                ["ttl", _] => self
                    .imported
                    .note(option, "its names get the server's `ttl`"),
                _ if is_entry(option) => self.imported.refuse(
                    option,
                    "put this line in a file, and name that in `hosts-source`",
                ),
                _ => self.imported.refuse(option, NO_OPTION),
            }
        }
    }

    fn template(&mut self, directive: &Directive, rtype: &str, zones: &[&str]) {
        let options = Vec::from_iter(directive.block.iter().map(Directive::words));
        let options = Vec::from_iter(
            options
                .iter()
                .map(Vec::as_slice)
                .filter(|words| words[0] != "authority"),
        );
        for zone in self.zones_or_own(zones) {
            match (rtype, &options[..]) {
                ("ANY", [["rcode", "NXDOMAIN"]]) => self.imported.add(directive, "block", zone),
                (_, [] | [["rcode", "NOERROR" | "NXDOMAIN"]]) if rtype != "ANY" => {
                    self.imported
                        .add(directive, "block-type", format!("{rtype}={zone}"));
                }
                _ => {
                    return self.imported.refuse(
                        directive,
                        "only empty answers carry over; a zone file can hold records and wildcards",
                    );
                }
            }
        }
    }

    fn rewrite(&mut self, directive: &Directive, rule: &[&str]) {
        // The answer always bears the name that was asked for.
        match *rule.strip_suffix(&["answer", "auto"]).unwrap_or(rule) {
            ["name", "suffix", from, to] => {
                self.imported
                    .add(directive, "rewrite-suffix", format!("{from}={to}"))
            }
            ["name", "exact", from, to] | ["name", from, to] => {
                self.imported
                    .add(directive, "rewrite", format!("{from}={to}"))
            }
            _ => self.imported.refuse(
                directive,
                "only exact and suffix rewrites of the name carry over",
            ),
        }
    }

    fn transfer(&mut self, option: &Directive, target: &str) {
        match crate::config::socket_address(target, 53) {
            Ok(secondary) => {
                self.imported
                    .add(option, "transfer-allow", secondary.ip().to_string());
                self.imported
                    .add(option, "transfer-notify", secondary.to_string());
            }
            Err(_) => self.imported.refuse(
                option,
                "name each secondary, or its network, in `transfer-allow`",
            ),
        }
    }

    fn zones_or_own(&self, zones: &[&str]) -> Vec<String> {
        match zones {
            [] => self.zones.clone(),
            _ => zones.iter().map(|zone| zone_name(zone)).collect(),
        }
    }
}

fn unresolved_import(imported: &mut Imported, directive: &Directive, pattern: &str) {
    match pattern.contains('*') {
        true => imported.note(
            directive,
            "no file here matches; if the cluster has some, import again with them in place",
        ),
        false => imported.refuse(
            directive,
            "there is no such file or snippet; put it in place, and import again",
        ),
    }
}

fn zone_name(text: &str) -> String {
    match text.trim_end_matches('.') {
        "" => ".".to_owned(),
        name => name.to_ascii_lowercase(),
    }
}

fn admin_address(arguments: &[&str], default: &str) -> String {
    arguments
        .first()
        .unwrap_or(&default)
        .replace("localhost", "127.0.0.1")
}

/// Text that is no number is left for the setting's own parser to refuse.
fn number(text: &str) -> Value {
    text.parse::<u32>()
        .map_or_else(|_| text.into(), Value::from)
}

const NO_OPTION: &str = "rollcall has no such option";

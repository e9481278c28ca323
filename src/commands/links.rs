//! Under the name of a tool that it replaces, rollcall takes that tool's command line.

use std::ffi::OsString;
use std::path::Path;

use super::peers;

/// The process's arguments, as rollcall's own command line would have them.
pub fn arguments(mut given: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let program = given.next().unwrap_or_default();
    let mut rest: Vec<OsString> = given.collect();
    let has = |flags: &[&str]| {
        let names = rest.iter().filter_map(|argument| {
            argument
                .to_str()
                .filter(|text| !text.ends_with("=false"))?
                .split('=')
                .next()
        });
        names.into_iter().any(|name| flags.contains(&name))
    };
    let implied: &[&str] = match Path::new(&program)
        .file_name()
        .and_then(|name| name.to_str())
    {
        Some("peer-finder") => &["peers"],
        Some("dns-controller")
            if has(&["--kubeconfig", "--in-cluster", "--manifests", "--config"]) =>
        {
            &["serve"]
        }
        Some("dns-controller") => &["serve", "--in-cluster"],
        Some("kube-discovery") if has(&["--containerized", "--hosts-file"]) => &["serve", "--mdns"],
        Some("kube-discovery") => &["serve", "--mdns", "--hosts-file=/etc/hosts"],
        _ => &[],
    };
    rest.splice(..0, implied.iter().map(OsString::from));
    if rest.first().is_some_and(|command| command == "peers") {
        rest = crate::peers::with_double_dashes(&peers::command(), rest);
    } else if !implied.is_empty() {
        rest = crate::peers::with_double_dashes(&crate::config::Flags::command("serve"), rest);
    }
    [vec![program], rest].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_command_lines_become_new_ones() {
        for (old, want) in [
            (
                "/bin/peer-finder -on-start -x -ns=a --service b -logtostderr -v 2 -h",
                "peers --on-start -x --ns=a --service b --logtostderr --v 2 -h",
            ),
            ("rollcall peers -service=db", "peers --service=db"),
            ("/dns-controller -z a", "serve --in-cluster -z a"),
            ("dns-controller --kubeconfig=k", "serve --kubeconfig=k"),
            (
                "dns-controller -logtostderr -z a",
                "serve --in-cluster --logtostderr -z a",
            ),
            ("kube-discovery", "serve --mdns --hosts-file=/etc/hosts"),
            (
                "kube-discovery --containerized",
                "serve --mdns --containerized",
            ),
            ("rollcall serve -v 2", "serve -v 2"),
        ] {
            let got = arguments(old.split(' ').map(OsString::from));
            assert_eq!(got[1..].join(" ".as_ref()), want);
        }
    }
}

//! When rollcall is run through a link with the name of a tool that it replaces, it takes that
//! tool's command line.

use std::ffi::OsString;
use std::path::Path;

use super::peers;
use crate::config::Settings;
use crate::peers::with_double_dashes;

/// The process's arguments, with the program first, as rollcall's own command line would have them.
pub fn translate(mut given: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let program = given.next().unwrap_or_default();
    let given: Vec<OsString> = given.collect();

    let implied = implied_arguments(Path::new(&program), &given);
    let mut arguments: Vec<OsString> = implied.iter().map(OsString::from).chain(given).collect();

    // The replaced tools are Go programs, whose long flags may have one dash.
    let runs_peers = arguments.first().is_some_and(|command| command == "peers");
    if runs_peers {
        arguments = with_double_dashes(&peers::command(), arguments);
    } else if !implied.is_empty() {
        arguments = with_double_dashes(&Settings::command("serve"), arguments);
    }

    arguments.insert(0, program);
    arguments
}

/// The subcommand that does the work of the tool `program`, and the flags for that tool's defaults.
fn implied_arguments(program: &Path, given: &[OsString]) -> &'static [&'static str] {
    match program.file_name().and_then(|name| name.to_str()) {
        Some("peer-finder") => &["peers"],
        Some("dns-controller") => {
            let sources = ["--kubeconfig", "--in-cluster", "--manifests", "--config"];
            if has_any_flag(given, &sources) {
                &["serve"]
            } else {
                &["serve", "--in-cluster"]
            }
        }
        Some("kube-discovery") => {
            if has_any_flag(given, &["--containerized", "--hosts-file"]) {
                &["serve", "--mdns"]
            } else {
                &["serve", "--mdns", "--hosts-file=/etc/hosts"]
            }
        }
        _ => &[],
    }
}

/// Whether one of `flags` is among the arguments, other than as `--flag=false`.
fn has_any_flag(arguments: &[OsString], flags: &[&str]) -> bool {
    arguments
        .iter()
        .filter_map(|argument| argument.to_str())
        .filter(|argument| !argument.ends_with("=false"))
        .filter_map(|argument| argument.split('=').next())
        .any(|name| flags.contains(&name))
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
            let got = translate(old.split(' ').map(OsString::from));
            assert_eq!(got[1..].join(" ".as_ref()), want);
        }
    }
}

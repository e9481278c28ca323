//! A real avahi, with the message bus that its tools need.

use std::fs;

use super::lan::Machine;
use super::process::{Process, run, tool, wait_for};

/// avahi-daemon, running on one machine.
pub struct Avahi<'m> {
    machine: &'m Machine,
    _daemon: Process,
    _bus: Process,
}

impl<'m> Avahi<'m> {
    /// `settings` continue the `[server]` section.
    pub fn start(machine: &'m Machine, settings: &str) -> Self {
        let bus = start_bus(machine);

        let config = format!("[server]\n{settings}\n");
        fs::write(machine.file("avahi.conf"), config).unwrap();
        let mut command = tool("avahi-daemon");
        command
            .args(["--no-drop-root", "--no-chroot", "--no-rlimits", "-f"])
            .arg(machine.file("avahi.conf"));
        let daemon = machine.enter(|| Process::spawn(&mut command));
        daemon.logged("Server startup complete");
        Self {
            machine,
            _daemon: daemon,
            _bus: bus,
        }
    }

    /// Announces an API server until the process is dropped, and then says goodbye.
    pub fn publish(&self, cluster: &str, port: u16) -> Process {
        let mut command = tool("avahi-publish");
        command.args(["-s", cluster, "_kubernetes._tcp", &port.to_string()]);
        let process = self.machine.enter(|| Process::spawn(&mut command));
        process.logged("Established under name");
        process
    }

    /// A line for each resolved instance: its name, address and port.
    pub fn browse(&self) -> std::collections::BTreeSet<String> {
        let output = self
            .machine
            .enter(|| run(tool("avahi-browse").args(["-prt", "_kubernetes._tcp"])));
        output.lines().filter_map(resolved_instance).collect()
    }
}

fn start_bus(machine: &Machine) -> Process {
    let config = "<busconfig><listen>unix:path=/run/dbus/system_bus_socket</listen>\
        <policy context='default'><allow user='*'/><allow own='*'/>\
        <allow send_destination='*'/><allow receive_sender='*'/></policy></busconfig>";
    fs::write(machine.file("bus.conf"), config).unwrap();
    fs::create_dir(machine.file("run/dbus")).unwrap();

    let mut command = tool("dbus-daemon");
    command.args(["--nofork", "--config-file"]);
    command.arg(machine.file("bus.conf"));
    let bus = machine.enter(|| Process::spawn(&mut command));

    let socket = machine.file("run/dbus/system_bus_socket");
    wait_for("the bus", || socket.exists().then_some(()));
    bus
}

/// Reads a line of `avahi-browse -p`, where `=` marks a resolved instance.
fn resolved_instance(line: &str) -> Option<String> {
    let fields: Vec<&str> = line.split(';').collect();
    let [
        "=",
        _link,
        _family,
        name,
        _type,
        _domain,
        _host,
        address,
        port,
        ..,
    ] = fields[..]
    else {
        return None;
    };
    Some(format!("{name} {address} {port}"))
}

//! The ways in which a kubeconfig can say who rollcall is, against a real API server.

use std::fs;
use std::path::Path;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::replace_file;
use crate::support::control_plane::ControlPlane;
use crate::support::process::{Process, run, tool, wait_until_eq};
use crate::support::server::Rollcall;
use crate::support::{client, dns};

const API_NAME: &str = "kubernetes.default.svc.cluster.local. A";
const VERSION: &str = "client.authentication.k8s.io/v1";

/// Writes a kubeconfig with `user` as its credentials, and returns the flag that names it.
fn kubeconfig_flag(plane: &ControlPlane, user: Value) -> String {
    let text = fs::read_to_string(plane.kubeconfig("admin")).unwrap();
    let mut config: Value = text.parse().unwrap();
    config["users"][0]["user"] = user;

    let path = plane.folder().join("own.kubeconfig");
    fs::write(&path, config.to_string()).unwrap();
    format!("--kubeconfig={}", path.display())
}

/// An `exec` section that runs `script` in the control plane's folder.
fn plugin(plane: &ControlPlane, script: &str) -> Value {
    json!({
        "apiVersion": VERSION,
        "command": "/bin/sh",
        "args": ["-c", format!("cd \"$FOLDER\"; {script}")],
        "env": [
            {"name": "FOLDER", "value": plane.folder()},
            {"name": "PATH", "value": "/usr/bin:/bin"},
        ],
        "interactiveMode": "IfAvailable",
    })
}

/// Sets what a plugin prints with `cat credential`.
fn set_credential(plane: &ControlPlane, status: Value) {
    let credential = json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status});
    replace_file(plane.folder(), "credential", &credential.to_string());
}

fn read(plane: &ControlPlane, name: &str) -> String {
    fs::read_to_string(plane.folder().join(name)).unwrap()
}

fn openssl(folder: &Path, arguments: &str) {
    run(tool("openssl")
        .args(arguments.split_whitespace())
        .current_dir(folder));
}

/// Makes `client.key` and `client.crt` for an administrator, signed by the CA that the API
/// server trusts. Without `extensions`, the certificate is of X.509 version 1.
fn make_client_certificate(folder: &Path, extensions: Option<&str>) {
    openssl(
        folder,
        "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout client.key \
         -subj /CN=someone/O=system:masters -out client.csr",
    );
    let mut arguments =
        "x509 -req -in client.csr -CA clients.crt -CAkey accounts.key -out client.crt".to_owned();
    if let Some(extensions) = extensions {
        fs::write(folder.join("extensions"), extensions).unwrap();
        arguments += " -extfile extensions";
    }
    openssl(folder, &arguments);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn credentials_are_chosen_as_client_go_chooses_them() {
    let plane = ControlPlane::start();
    fs::write(plane.folder().join("token"), "admin").unwrap();
    fs::write(plane.folder().join("padded"), "admin\n").unwrap();
    set_credential(&plane, json!({"token": "admin"}));
    let working = plugin(&plane, "cat credential");
    let broken = plugin(&plane, "exit 1");

    for user in [
        json!({"token": "", "exec": working}),
        json!({"tokenFile": "", "username": "", "password": "", "exec": working}),
        json!({"token": "admin", "exec": broken}),
        json!({"token": "", "tokenFile": "token"}),
        json!({"token": "wrong", "tokenFile": "token"}),
        json!({"token": "wrong", "tokenFile": "padded"}),
        json!({"token": "admin", "tokenFile": "missing"}),
    ] {
        println!("{user}");
        let server = Rollcall::start(&[&kubeconfig_flag(&plane, user)]);
        server.wait_for_answer(API_NAME, "10.96.0.1");
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_client_certificate_of_version_1_is_refused_with_a_fix_that_works() {
    let plane = ControlPlane::start();
    let user = json!({"client-certificate": "client.crt", "client-key": "client.key"});
    let flag = kubeconfig_flag(&plane, user);

    make_client_certificate(plane.folder(), None);
    let mut refused = Process::spawn(&mut Rollcall::command(&[&flag]));
    refused.logged("X.509 version 3");
    refused.logged("extendedKeyUsage=clientAuth");
    assert_eq!(refused.exit_status().code(), Some(2));

    make_client_certificate(plane.folder(), Some("extendedKeyUsage=clientAuth"));
    Rollcall::start(&[&flag]).wait_for_answer(API_NAME, "10.96.0.1");

    // A plugin may give the certificate too.
    let status = json!({
        "clientCertificateData": read(&plane, "client.crt"),
        "clientKeyData": read(&plane, "client.key"),
    });
    set_credential(&plane, status);
    let flag = kubeconfig_flag(&plane, json!({"exec": plugin(&plane, "cat credential")}));
    Rollcall::start(&[&flag]).wait_for_answer(API_NAME, "10.96.0.1");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_plugin_runs_again_only_when_its_token_is_of_no_more_use() {
    let plane = ControlPlane::start();
    let exec = plugin(&plane, "cat credential; echo >> runs");
    let flag = kubeconfig_flag(&plane, json!({"exec": exec}));
    let start = || {
        fs::write(plane.folder().join("runs"), "").unwrap();
        Rollcall::spawn(&mut Rollcall::command(&[&flag, "--zone=corp"]))
    };
    let runs = || read(&plane, "runs").len();

    // The lists and watches of every kind share one short-lived token.
    let soon = Timestamp::now() + SignedDuration::from_secs(59);
    set_credential(
        &plane,
        json!({"token": "admin", "expirationTimestamp": soon}),
    );
    let server = start();
    server.wait_until_ready();
    assert_eq!(runs(), 1);
    drop(server);

    // One that the API server rejects is replaced, although it has not expired.
    set_credential(&plane, json!({"token": "wrong"}));
    let server = start();
    server.process.logged("rejected the credentials");
    set_credential(&plane, json!({"token": "admin"}));
    server.wait_for_answer(API_NAME, "10.96.0.1");
    drop(server);

    // So is one that has expired. This one is accepted, but may list nothing.
    let past = Timestamp::UNIX_EPOCH;
    set_credential(
        &plane,
        json!({"token": "rollcall", "expirationTimestamp": past}),
    );
    let server = start();
    wait_until_eq(|| runs() > 1, true);
    set_credential(&plane, json!({"token": "admin"}));
    server.wait_for_answer(API_NAME, "10.96.0.1");

    let flag = kubeconfig_flag(
        &plane,
        json!({"exec": plugin(&plane, "echo log in >&2; exit 3")}),
    );
    let refused = Process::spawn(&mut Rollcall::command(&[&flag]));
    refused.logged("its credential plugin failed with exit status: 3, and said \"log in\"");
}

#[test]
#[ignore = "needs etcd, kube-apiserver and systemd-socket-activate: use tests/run"]
fn a_plugin_is_not_interactive_and_gets_none_of_the_servers_sockets() {
    let plane = ControlPlane::start();
    set_credential(&plane, json!({"token": "admin"}));
    let script = "echo \"$KUBERNETES_EXEC_INFO\" > request; \
                  ls -l /proc/$$/fd > descriptors; cat credential";
    let mut exec = plugin(&plane, script);
    exec["provideClusterInfo"] = true.into();
    let flag = kubeconfig_flag(&plane, json!({"exec": exec}));

    let address = "127.0.0.1:53";
    let listen = format!("--listen={address}");
    let mut command = tool("systemd-socket-activate");
    command.args(["--datagram", &listen]);
    command.args([env!("CARGO_BIN_EXE_rollcall"), "serve", &listen, &flag]);
    let server = Process::spawn(&mut command);
    server.logged("Listening on");
    // The first query is what starts the server.
    let ask = || client::udp(address.parse().unwrap(), &dns::query(API_NAME));
    wait_until_eq(
        || ask().map(|reply| dns::short(&reply)).unwrap_or_default(),
        "10.96.0.1",
    );

    let request: Value = read(&plane, "request").parse().unwrap();
    assert_eq!(request["spec"]["interactive"], false);
    assert_eq!(
        request["spec"]["cluster"]["server"],
        "https://127.0.0.1:6443"
    );
    let descriptors = read(&plane, "descriptors");
    assert!(descriptors.contains(" 0 -> /dev/null"), "{descriptors}");
    assert!(!descriptors.contains("socket:"), "{descriptors}");
}

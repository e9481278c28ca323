//! TLS, HTTPS and QUIC, with kdig as the client.

use std::fs;

use crate::DEMO;
use crate::support::namespace::isolate;
use crate::support::peers::{Peer, make_certificate};
use crate::support::process::{Process, tool, wait_until_eq};
use crate::support::server::Rollcall;

#[test]
#[ignore = "needs kdig and Unbound: use tests/run"]
fn each_transport_answers_alike_and_takes_a_new_certificate() {
    isolate();
    let _upstream = Peer::unbound("127.0.0.2", "*.example. A 192.0.2.1", "");
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    make_certificate(folder.path(), "one.example");
    fs::copy(at("cert.pem"), at("trusted.pem")).unwrap();
    let flags = "--listen=127.0.0.1:53 --tls-listen=127.0.0.1:853 --quic-listen=127.0.0.1:853 \
                 --https-listen=127.0.0.1:443 --tls-cert=cert.pem --tls-key=key.pem --forward=127.0.0.2";
    let mut command = Rollcall::command(&[DEMO]);
    let server = Rollcall::spawn(command.args(flags.split_whitespace()).current_dir(&folder));
    server.wait_until_ready();
    let kdig = |arguments: &str| {
        let mut command = tool("kdig");
        command.args([
            "@127.0.0.1",
            "+noall",
            "+header",
            "+answer",
            "+authority",
            "+additional",
        ]);
        let output = command
            .args(arguments.split(' '))
            .current_dir(&folder)
            .output()
            .unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        let lines = text
            .lines()
            .filter(|line| !line.contains(" session ") && !line.is_empty());
        let without_id = lines.map(|line| line.split("; id: ").next().unwrap());
        without_id.collect::<Vec<_>>().join("\n")
    };
    let transports = ["+tls", "+https", "+https-get", "+quic"];
    let secure = |transport: &str, name: &str| {
        format!("+tls-ca=trusted.pem +tls-hostname={name} {transport}")
    };
    for question in [
        "postgres.shop.svc.cluster.local SRV",
        "gone.corp.example A",
        "corp.example AXFR",
    ] {
        let plain = kdig(&format!("+tcp +edns {question}"));
        assert!(
            plain.contains("status: N") || question.ends_with("AXFR"),
            "{plain}"
        );
        for transport in transports {
            assert_eq!(
                kdig(&format!("{} {question}", secure(transport, "one.example"))),
                plain,
                "{transport}"
            );
        }
    }
    let forwards = |transport: &str, name: &str| {
        let question = format!("{}.{name}", &transport[1..]);
        kdig(&format!("{} {question}", secure(transport, name))).ends_with("192.0.2.1")
    };
    assert_eq!(
        transports.map(|transport| forwards(transport, "one.example")),
        [true; 4]
    );
    assert!(server.metric(r#"dns_responses_total{proto="quic",rcode="NOERROR"}"#) >= 2.0);

    // Half of a new pair changes nothing.
    fs::create_dir(at("new")).unwrap();
    make_certificate(&at("new"), "two.example");
    fs::copy(at("new/cert.pem"), at("cert.pem")).unwrap();
    server.process.logged("give a certificate and its own key");
    assert!(forwards("+tls", "one.example"));
    fs::copy(at("new/key.pem"), at("key.pem")).unwrap();
    wait_until_eq(
        || server.metric(r#"source_failing{source="certificate"}"#),
        0.0,
    );
    assert!(!forwards("+tls", "one.example"));
    fs::copy(at("cert.pem"), at("trusted.pem")).unwrap();
    assert_eq!(
        transports.map(|transport| forwards(transport, "two.example")),
        [true; 4]
    );
}

#[test]
#[ignore = "needs openssl: use tests/run"]
fn a_client_that_says_nothing_after_its_handshake_is_closed() {
    isolate();
    let folder = tempfile::tempdir().unwrap();
    make_certificate(folder.path(), "one.example");
    let flags = "--tls-listen=127.0.0.1:853 --https-listen=127.0.0.1:443 --tls-cert=cert.pem \
                 --tls-key=key.pem --tcp-idle-timeout=2s";
    let mut command = Rollcall::command(&[DEMO]);
    let _server = Rollcall::spawn(command.args(flags.split_whitespace()).current_dir(&folder));
    let clients = ["127.0.0.1:853", "127.0.0.1:443"].map(|address| {
        Process::spawn(tool("openssl").args(["s_client", "-ign_eof", "-connect", address]))
    });
    for mut client in clients {
        client.exit_status();
        assert!(client.log().contains("Cipher is TLS_"), "{}", client.log());
    }
}

//! TLS, HTTPS and QUIC, with kdig as the client.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hickory_proto::op::{Message, MessageType};
use hickory_proto::rr::rdata::opt::EdnsOption;
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{ConnectionError, ReadError, ReadToEndError};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::support::namespace::isolate;
use crate::support::peers::{Peer, make_certificate};
use crate::support::process::{Process, tool, wait_until_eq};
use crate::support::server::Rollcall;
use crate::support::{client, dns};
use crate::{DEMO, WEB};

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

fn client_config(certificate: &Path, protocol: &str) -> ClientConfig {
    let mut roots = RootCertStore::empty();
    let certificate = CertificateDer::from_pem_slice(&fs::read(certificate).unwrap());
    roots.add(certificate.unwrap()).unwrap();
    #[expect(deprecated, reason = "it picks ring, the one provider that is built")]
    let mut tls = ClientConfig::builder()
        .with_root_certificates(roots)
        .with_no_client_auth();
    tls.alpn_protocols = vec![protocol.into()];
    tls
}

async fn connect_over_quic(certificate: &Path) -> quinn::Connection {
    let tls = QuicClientConfig::try_from(client_config(certificate, "doq")).unwrap();
    let config = quinn::ClientConfig::new(Arc::new(tls));
    let endpoint = quinn::Endpoint::client(([127, 0, 0, 1], 0).into()).unwrap();
    let connecting = endpoint.connect_with(config, ([127, 0, 0, 1], 853).into(), "one.example");
    connecting.unwrap().await.unwrap()
}

/// Sends `bytes` on one stream of a new connection, which kdig cannot do. Returns the
/// reply's response code, or the code and reason with which the server closed.
async fn send_over_quic(certificate: &Path, bytes: &[u8]) -> String {
    let connection = connect_over_quic(certificate).await;
    let (mut send, mut receive) = connection.open_bi().await.unwrap();
    send.write_all(bytes).await.unwrap();
    send.finish().unwrap();

    match receive.read_to_end(usize::MAX).await {
        Ok(reply) => dns::rcode(&Message::from_vec(&reply[2..]).unwrap()).to_owned(),
        Err(ReadToEndError::Read(ReadError::ConnectionLost(
            ConnectionError::ApplicationClosed(close),
        ))) => {
            let reason = String::from_utf8_lossy(&close.reason);
            format!("closed with {}: {reason}", close.error_code)
        }
        Err(error) => panic!("{error}"),
    }
}

#[test]
#[ignore = "needs kdig and openssl: use tests/run"]
fn a_protocol_error_closes_a_quic_connection() {
    isolate();
    let folder = tempfile::tempdir().unwrap();
    make_certificate(folder.path(), "one.example");
    let flags = "--quic-listen=127.0.0.1:853 --tls-cert=cert.pem --tls-key=key.pem";
    let mut command = Rollcall::command(&[DEMO]);
    let server = Rollcall::spawn(command.args(flags.split(' ')).current_dir(&folder));
    server.wait_until_ready();

    let changed = |change: fn(&mut Message)| {
        let mut query = dns::with_edns(dns::query("corp.example. SOA"), 1232);
        query.metadata.id = 0;
        change(&mut query);
        client::framed(&query)
    };
    let valid = changed(|_| {});
    let with_keepalive = changed(|query| {
        let options = query.edns.as_mut().unwrap().options_mut();
        options.insert(EdnsOption::Unknown(11, Vec::new()));
    });
    let cases = [
        (valid.clone(), "NOERROR"),
        (
            changed(|query| query.metadata.id = 7),
            "closed with 2: a message ID is not 0",
        ),
        (
            valid.repeat(2),
            "closed with 2: a stream went on after its message",
        ),
        (
            valid[..valid.len() - 1].to_vec(),
            "closed with 2: a stream ended inside its message",
        ),
        (
            changed(|query| query.metadata.message_type = MessageType::Response),
            "closed with 2: a message is no query",
        ),
        (
            with_keepalive,
            "closed with 2: a query has the edns-tcp-keepalive option",
        ),
    ];
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let certificate = folder.path().join("cert.pem");
    for (bytes, want) in cases {
        assert_eq!(runtime.block_on(send_over_quic(&certificate, &bytes)), want);
    }

    let kdig_is_answered = |option: &str| {
        let arguments = [
            "@127.0.0.1",
            "+quic",
            "+retry=0",
            option,
            "corp.example",
            "SOA",
        ];
        let output = tool("kdig").args(arguments).output().unwrap();
        String::from_utf8_lossy(&output.stdout).contains("status: NOERROR")
    };
    assert!(kdig_is_answered("+ednsopt=65001"));
    assert!(!kdig_is_answered("+ednsopt=11"));
}

/// Begins as many queries as one connection may have, and keeps them open for ever.
async fn leave_queries_unfinished_over_quic(certificate: PathBuf) {
    let connection = connect_over_quic(&certificate).await;
    let mut streams = Vec::new();
    while let Ok((mut send, receive)) = connection.open_bi().await {
        let _ = send.write_all(UNFINISHED_QUERY).await;
        streams.push((send, receive));
    }
}

/// The same as [`leave_queries_unfinished_over_quic`], with POST requests.
async fn leave_queries_unfinished_over_https(certificate: PathBuf) {
    let tls = TlsConnector::from(Arc::new(client_config(&certificate, "h2")));
    let tcp = TcpStream::connect("127.0.0.1:443").await.unwrap();
    let stream = tls.connect("one.example".try_into().unwrap(), tcp).await;
    let (mut sender, connection) = h2::client::handshake(stream.unwrap()).await.unwrap();
    let connection = tokio::spawn(connection);

    let mut streams = Vec::new();
    for _ in 0..100 {
        let request = http::Request::post("https://one.example/dns-query")
            .header("content-type", "application/dns-message");
        sender = sender.ready().await.unwrap();
        let (response, mut body) = sender
            .send_request(request.body(()).unwrap(), false)
            .unwrap();
        body.send_data(UNFINISHED_QUERY.into(), false).unwrap();
        streams.push((response, body));
    }
    let _ = connection.await;
}

const UNFINISHED_QUERY: &[u8] = &[0xFF; 50_000];

#[test]
#[ignore = "needs openssl: use tests/run"]
fn unfinished_queries_over_https_and_quic_count_against_the_memory_budget() {
    isolate();
    let folder = tempfile::tempdir().unwrap();
    make_certificate(folder.path(), "one.example");
    let flags = "--quic-listen=127.0.0.1:853 --https-listen=127.0.0.1:443 --tls-cert=cert.pem \
                 --tls-key=key.pem --tcp-idle-timeout=1h";

    for is_quic in [false, true] {
        let mut command = Rollcall::command(&[DEMO]);
        let server = Rollcall::spawn(command.args(flags.split_whitespace()).current_dir(&folder));
        server.wait_until_ready();

        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        for _ in 0..4 {
            let certificate = folder.path().join("cert.pem");
            if is_quic {
                runtime.spawn(leave_queries_unfinished_over_quic(certificate));
            } else {
                runtime.spawn(leave_queries_unfinished_over_https(certificate));
            }
        }

        let named = server.process.logged("closing connections of ");
        assert!(named.starts_with("127.0.0.1, whose queries"), "{named}");
        wait_until_eq(|| server.metric("tcp_connections") < 4.0, true);
        assert_eq!(server.short(WEB), "10.96.0.7");
    }
}

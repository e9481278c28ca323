//! Small blocking clients for DNS and HTTP.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream, UdpSocket};
use std::time::Duration;

use hickory_proto::op::Message;

use super::process::PATIENCE;

/// Asks over UDP. The socket is connected, so a reply from any other address does not count.
pub fn udp(server: SocketAddr, query: &Message) -> io::Result<Message> {
    let source = match server.ip() {
        IpAddr::V4(ip) if ip.is_loopback() => "127.0.0.1",
        IpAddr::V4(_) => "0.0.0.0",
        IpAddr::V6(_) => "::1",
    };
    udp_from(source, server, query)
}

/// Asks over UDP, from the address `source`.
pub fn udp_from(source: &str, server: SocketAddr, query: &Message) -> io::Result<Message> {
    let socket = UdpSocket::bind((source, 0))?;
    socket.set_read_timeout(Some(Duration::from_secs(10)))?;
    socket.connect(server)?;
    socket.send(&query.to_vec().unwrap())?;

    let mut buffer = [0; 4096];
    let len = socket.recv(&mut buffer)?;
    let reply = Message::from_vec(&buffer[..len]).unwrap();
    assert_eq!(reply.metadata.id, query.metadata.id);
    Ok(reply)
}

/// Opens a TCP connection on which no read waits for ever.
pub fn connect(server: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(server).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// A query with the length prefix that TCP needs.
pub fn framed(query: &Message) -> Vec<u8> {
    let bytes = query.to_vec().unwrap();
    [&(bytes.len() as u16).to_be_bytes()[..], &bytes].concat()
}

/// Reads one message, with its length prefix.
pub fn read_reply(stream: &mut TcpStream) -> Message {
    let mut len = [0; 2];
    stream.read_exact(&mut len).unwrap();
    let mut bytes = vec![0; u16::from_be_bytes(len).into()];
    stream.read_exact(&mut bytes).unwrap();
    Message::from_vec(&bytes).unwrap()
}

/// Asks on an open TCP connection.
pub fn tcp(stream: &mut TcpStream, query: &Message) -> Message {
    stream.write_all(&framed(query)).unwrap();
    read_reply(stream)
}

/// Gets `path`, and returns the status and the body.
pub fn http_get(server: SocketAddr, path: &str) -> io::Result<(u16, String)> {
    let response = http_response(server, path)?;
    Ok((response.status, response.body))
}

/// The parts of an HTTP response that tests look at.
pub struct HttpResponse {
    pub status: u16,
    pub content_type: Option<String>,
    pub body: String,
}

/// Gets `path` with HTTP/1.0, so that the body is not sent in chunks.
pub fn http_response(server: SocketAddr, path: &str) -> io::Result<HttpResponse> {
    let mut stream = TcpStream::connect(server)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;

    let response = io::read_to_string(stream)?;
    let (head, body) = response
        .split_once("\r\n\r\n")
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    let status = head.split(' ').nth(1).unwrap();
    let content_type = head
        .lines()
        .find_map(|line| line.strip_prefix("content-type: "));

    Ok(HttpResponse {
        status: status.parse().unwrap(),
        content_type: content_type.map(str::to_owned),
        body: body.to_owned(),
    })
}

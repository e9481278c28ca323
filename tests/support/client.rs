//! Small blocking clients for DNS and HTTP.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream, UdpSocket};
use std::time::Duration;

use hickory_proto::op::Message;

use super::process::PATIENCE;

/// The socket is connected, so a reply from any other address does not count.
pub fn udp(server: SocketAddr, query: &Message) -> io::Result<Message> {
    let source = match server.ip() {
        IpAddr::V4(ip) if ip.is_loopback() => "127.0.0.1",
        IpAddr::V4(_) => "0.0.0.0",
        IpAddr::V6(_) => "::1",
    };
    udp_from(source, server, query)
}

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

pub fn connect(server: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(server).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

pub fn framed(query: &Message) -> Vec<u8> {
    let bytes = query.to_vec().unwrap();
    [&(bytes.len() as u16).to_be_bytes()[..], &bytes].concat()
}

pub fn read_reply(stream: &mut TcpStream) -> Message {
    let mut len = [0; 2];
    stream.read_exact(&mut len).unwrap();
    let mut bytes = vec![0; u16::from_be_bytes(len).into()];
    stream.read_exact(&mut bytes).unwrap();
    Message::from_vec(&bytes).unwrap()
}

pub fn tcp(stream: &mut TcpStream, query: &Message) -> Message {
    stream.write_all(&framed(query)).unwrap();
    read_reply(stream)
}

/// The status and the body.
pub fn http_get(server: SocketAddr, path: &str) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(server)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    let response = io::read_to_string(stream)?;
    let (head, body) = response
        .split_once("\r\n\r\n")
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((head[9..12].parse().unwrap(), body.to_owned()))
}

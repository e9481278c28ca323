//! Messages over TCP, under Noise with a pre-shared key. Both ends contribute a
//! new key, so a recorded connection cannot be played again.
//!
//! The version byte comes first. Each Noise message then has a two-byte length.
//! After the handshake each begins with a byte that says whether more follow.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use snow::{Builder, HandshakeState, TransportState};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::keys::Key;
use super::{Keys, Refusal, VERSION};
use crate::wire::{counted, push_counted};

/// The handshake has no timeout of its own. Nothing may be resumed once cancelled.
pub struct Channel {
    stream: BufReader<TcpStream>,
    noise: TransportState,
    /// For each chunk, so that a large message may take long on a slow link.
    pub patience: Duration,
}

impl Channel {
    pub async fn connect(address: SocketAddr, keys: &Keys) -> io::Result<Self> {
        for key in keys.get().iter() {
            let mut stream = buffered(TcpStream::connect(address).await?)?;
            let (mut noise, mut buffer) =
                (handshake(keys, key, Builder::build_initiator)?, [0; 128]);
            let len = noise.write_message(&[], &mut buffer).map_err(broken)?;
            stream
                .write_all(&[&[VERSION][..], &counted(&buffer[..len])].concat())
                .await?;
            let reply = read_counted(&mut stream, HANDSHAKE_LEN).await?;
            // An empty reply says that the key is not known.
            if !reply.is_empty() {
                noise.read_message(&reply, &mut buffer).map_err(broken)?;
                return Self::new(stream, noise);
            }
        }
        Err(Refusal::WrongSecret.into())
    }

    /// Only the first message received proves that the other end is no recording.
    pub async fn accept(stream: TcpStream, keys: &Keys) -> io::Result<Self> {
        let (mut stream, mut buffer) = (buffered(stream)?, [0; 128]);
        if stream.read_u8().await? != VERSION {
            return Err(Refusal::WrongProtocol.into());
        }
        let opening = read_counted(&mut stream, HANDSHAKE_LEN).await?;
        for key in keys.get().iter() {
            let mut noise = handshake(keys, key, Builder::build_responder)?;
            if noise.read_message(&opening, &mut buffer).is_ok() {
                let len = noise.write_message(&[], &mut buffer).map_err(broken)?;
                stream.write_all(&counted(&buffer[..len])).await?;
                return Self::new(stream, noise);
            }
        }
        stream.write_all(&counted(&[])).await?;
        Err(Refusal::WrongSecret.into())
    }

    pub async fn send(&mut self, mut message: &[u8]) -> io::Result<()> {
        loop {
            let (chunk, rest) = message.split_at(message.len().min(CHUNK_LEN));
            let plain = [&[u8::from(!rest.is_empty())], chunk].concat();
            let mut sealed = vec![0; plain.len() + TAG_LEN];
            self.noise
                .write_message(&plain, &mut sealed)
                .map_err(broken)?;
            let mut framed = plain;
            framed.clear();
            push_counted(&mut framed, &sealed);
            timeout(self.patience, self.stream.write_all(&framed)).await??;
            if rest.is_empty() {
                return Ok(());
            }
            message = rest;
        }
    }

    pub async fn receive(&mut self, max_len: usize) -> io::Result<Vec<u8>> {
        let mut message = Vec::new();
        loop {
            let sealed = timeout(
                self.patience,
                read_counted(&mut self.stream, 1 + CHUNK_LEN + TAG_LEN),
            )
            .await;
            let sealed = sealed.map_err(|_| io::Error::other("it has gone silent"))??;
            let mut plain = vec![0; sealed.len()];
            let len = self
                .noise
                .read_message(&sealed, &mut plain)
                .map_err(broken)?;
            let (more, chunk) = plain[..len].split_first().ok_or(Refusal::WrongProtocol)?;
            if message.len() + chunk.len() > max_len {
                return Err(io::Error::new(
                    ErrorKind::InvalidData,
                    "a message is too long",
                ));
            }
            message.extend(chunk);
            if *more == 0 {
                return Ok(message);
            }
        }
    }

    fn new(stream: BufReader<TcpStream>, noise: HandshakeState) -> io::Result<Self> {
        let noise = noise.into_transport_mode().map_err(broken)?;
        Ok(Self {
            stream,
            noise,
            patience: Duration::from_secs(10),
        })
    }
}

fn handshake<'k>(
    keys: &Keys,
    key: &'k Key,
    build: fn(Builder<'k>) -> Result<HandshakeState, snow::Error>,
) -> io::Result<HandshakeState> {
    let builder = PATTERN.parse().map(Builder::new);
    let builder = builder.and_then(|b| b.prologue(keys.purpose.label())?.psk(0, &key.for_channels));
    builder.and_then(build).map_err(broken)
}

fn buffered(stream: TcpStream) -> io::Result<BufReader<TcpStream>> {
    stream.set_nodelay(true)?;
    // Left alone, the kernel would hold megabytes for each slow reader.
    socket2::SockRef::from(&stream).set_send_buffer_size(SEND_BUFFER_LEN)?;
    Ok(BufReader::with_capacity(READ_BUFFER_LEN, stream))
}

async fn read_counted(stream: &mut BufReader<TcpStream>, max_len: usize) -> io::Result<Vec<u8>> {
    let len = usize::from(stream.read_u16().await?);
    if len > max_len {
        return Err(Refusal::WrongProtocol.into());
    }
    let mut bytes = vec![0; len];
    stream.read_exact(&mut bytes).await?;
    Ok(bytes)
}

fn broken(error: snow::Error) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, error.to_string())
}

const PATTERN: &str = "Noise_NNpsk0_25519_ChaChaPoly_BLAKE2s";
const HANDSHAKE_LEN: usize = 48;
const TAG_LEN: usize = 16;
const CHUNK_LEN: usize = 16 << 10;
const SEND_BUFFER_LEN: usize = 128 << 10;
/// Most messages are one small change.
const READ_BUFFER_LEN: usize = 1 << 10;

//! Messages over TCP, under Noise with a pre-shared key. Both ends contribute a
//! new key, so a recorded connection cannot be played again.
//!
//! The connecting end sends the version byte first. After that, each Noise message
//! stands behind a two-byte length. The first in each direction is the handshake. Each
//! later one holds a chunk of a message, behind a byte that says whether more follow.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use snow::{Builder, HandshakeState, TransportState};
use socket2::SockRef;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::keys::{DerivedKey, Keys, Purpose};
use super::protocol::{Refusal, VERSION};
use crate::wire::{counted, push_counted};

/// An encrypted connection to a peer that knows the secret.
///
/// The handshake has no timeout of its own. If a send or a receive is cancelled, the
/// channel is left in the middle of a message, and must be dropped.
pub struct Channel {
    stream: BufReader<TcpStream>,
    noise: TransportState,
    /// How long one chunk may take. A large message may take longer, as on a slow link.
    pub patience: Duration,
}

impl Channel {
    /// Connects with each key in turn, until the peer knows one.
    pub async fn connect(address: SocketAddr, keys: &Keys) -> io::Result<Self> {
        for key in keys.current().iter() {
            let mut stream = prepare(TcpStream::connect(address).await?)?;
            let mut noise = noise_builder(keys.purpose(), key)
                .and_then(Builder::build_initiator)
                .map_err(invalid_data)?;

            let mut opening = vec![VERSION];
            push_counted(&mut opening, &write_handshake(&mut noise)?);
            stream.write_all(&opening).await?;

            let reply = read_counted(&mut stream, HANDSHAKE_LEN).await?;
            if reply != UNKNOWN_KEY {
                read_handshake(&mut noise, &reply)?;
                return Self::new(stream, noise);
            }
        }
        Err(Refusal::WrongSecret.into())
    }

    /// Answers the handshake of a peer that has any of `keys`. That handshake may be a
    /// recording: only the first message received proves that the peer is live.
    pub async fn accept(stream: TcpStream, keys: &Keys) -> io::Result<Self> {
        let mut stream = prepare(stream)?;
        if stream.read_u8().await? != VERSION {
            return Err(Refusal::WrongProtocol.into());
        }
        let opening = read_counted(&mut stream, HANDSHAKE_LEN).await?;

        for key in keys.current().iter() {
            let mut noise = noise_builder(keys.purpose(), key)
                .and_then(Builder::build_responder)
                .map_err(invalid_data)?;
            if read_handshake(&mut noise, &opening).is_ok() {
                let reply = write_handshake(&mut noise)?;
                stream.write_all(&counted(&reply)).await?;
                return Self::new(stream, noise);
            }
        }

        stream.write_all(&counted(UNKNOWN_KEY)).await?;
        Err(Refusal::WrongSecret.into())
    }

    /// Sends a message of any length.
    pub async fn send(&mut self, message: &[u8]) -> io::Result<()> {
        let mut unsent = message;
        loop {
            let (chunk, rest) = unsent.split_at(unsent.len().min(CHUNK_LEN));
            let has_more = !rest.is_empty();
            let frame = self.seal(chunk, has_more)?;
            timeout(self.patience, self.stream.write_all(&frame)).await??;

            if !has_more {
                return Ok(());
            }
            unsent = rest;
        }
    }

    /// Receives one message. It is an error if that is longer than `max_len`.
    pub async fn receive(&mut self, max_len: usize) -> io::Result<Vec<u8>> {
        let mut message = Vec::new();
        loop {
            let plain = self.receive_chunk().await?;
            let (&has_more, chunk) = plain.split_first().ok_or(Refusal::WrongProtocol)?;
            if message.len() + chunk.len() > max_len {
                return Err(invalid_data("a message is too long"));
            }
            message.extend(chunk);

            if has_more == 0 {
                return Ok(message);
            }
        }
    }

    fn new(stream: BufReader<TcpStream>, handshake: HandshakeState) -> io::Result<Self> {
        Ok(Self {
            stream,
            noise: handshake.into_transport_mode().map_err(invalid_data)?,
            patience: DEFAULT_PATIENCE,
        })
    }

    /// Encrypts a chunk, and puts the length before it.
    fn seal(&mut self, chunk: &[u8], has_more: bool) -> io::Result<Vec<u8>> {
        let plain = [&[u8::from(has_more)], chunk].concat();
        let mut sealed = vec![0; plain.len() + TAG_LEN];
        self.noise
            .write_message(&plain, &mut sealed)
            .map_err(invalid_data)?;
        Ok(counted(&sealed))
    }

    /// Reads and decrypts one Noise message.
    async fn receive_chunk(&mut self) -> io::Result<Vec<u8>> {
        let read = read_counted(&mut self.stream, MAX_SEALED_LEN);
        let sealed = timeout(self.patience, read)
            .await
            .map_err(|_| io::Error::other("it has gone silent"))??;

        let mut plain = vec![0; sealed.len()];
        let len = self
            .noise
            .read_message(&sealed, &mut plain)
            .map_err(invalid_data)?;
        plain.truncate(len);
        Ok(plain)
    }
}

fn noise_builder(purpose: Purpose, key: &DerivedKey) -> Result<Builder<'_>, snow::Error> {
    Builder::new(PATTERN.parse()?)
        .prologue(purpose.label())?
        .psk(0, &key.for_channels)
}

fn write_handshake(noise: &mut HandshakeState) -> io::Result<Vec<u8>> {
    let mut buffer = [0; HANDSHAKE_BUFFER_LEN];
    let len = noise
        .write_message(&[], &mut buffer)
        .map_err(invalid_data)?;
    Ok(buffer[..len].to_vec())
}

fn read_handshake(noise: &mut HandshakeState, message: &[u8]) -> io::Result<()> {
    let mut payload = [0; HANDSHAKE_BUFFER_LEN];
    noise
        .read_message(message, &mut payload)
        .map_err(invalid_data)?;
    Ok(())
}

/// Sets the options and the buffer of a new connection.
fn prepare(stream: TcpStream) -> io::Result<BufReader<TcpStream>> {
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_send_buffer_size(SEND_BUFFER_LEN)?;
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

fn invalid_data(error: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, error.to_string())
}

const PATTERN: &str = "Noise_NNpsk0_25519_ChaChaPoly_BLAKE2s";
/// Sent in the place of the second handshake message.
const UNKNOWN_KEY: &[u8] = &[];
const TAG_LEN: usize = 16;
/// An X25519 public key, and the tag of an empty payload.
const HANDSHAKE_LEN: usize = 32 + TAG_LEN;
const HANDSHAKE_BUFFER_LEN: usize = 128;
const CHUNK_LEN: usize = 16 << 10;
const MAX_SEALED_LEN: usize = 1 + CHUNK_LEN + TAG_LEN;
/// Without a limit, the kernel would hold megabytes for each slow reader.
const SEND_BUFFER_LEN: usize = 128 << 10;
/// Most messages are one small change.
const READ_BUFFER_LEN: usize = 1 << 10;
const DEFAULT_PATIENCE: Duration = Duration::from_secs(10);

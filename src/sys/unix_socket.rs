//! Unix sockets, and passing other sockets over them to the process that takes over.

use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

/// Binds a non-blocking listener that only this user can connect to.
pub fn bind_unix(path: &Path) -> io::Result<UnixListener> {
    let is_other_file = fs::metadata(path).is_ok_and(|file| !file.file_type().is_socket());
    if is_other_file {
        return Err(io::Error::other("it exists, and is no socket"));
    }

    // Bind under another name and then rename, so that an earlier socket is replaced
    // in one step, and the new one never shows with a wider mode.
    let short = ShortPath::to(path)?;
    let draft = short.path.with_extension("new");
    let _ = fs::remove_file(&draft);
    let listener = UnixListener::bind(&draft)?;
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o600))?;
    fs::rename(draft, &short.path)?;

    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Connects to the listener at `path`, however long the path is.
pub fn connect_unix(path: &Path) -> io::Result<UnixStream> {
    let short = ShortPath::to(path)?;
    UnixStream::connect(&short.path)
}

/// Sends one byte over `stream`, and with it a copy of `socket` if there is one.
pub fn send_socket(stream: impl AsFd, byte: u8, socket: Option<&OwnedFd>) -> io::Result<()> {
    let sockets = Vec::from_iter(socket.map(AsFd::as_fd));
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !sockets.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(&sockets));
    }

    let bytes = [byte];
    let data = [IoSlice::new(&bytes)];
    sendmsg(stream, &data, &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// Receives the byte of one [`send_socket`], and its socket if it had one.
pub fn receive_socket(stream: impl AsFd) -> io::Result<(u8, Option<OwnedFd>)> {
    let mut byte = 0;
    let mut data = [IoSliceMut::new(std::slice::from_mut(&mut byte))];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = recvmsg(stream, &mut data, &mut control, RecvFlags::CMSG_CLOEXEC)?;

    let is_closed = received.bytes == 0;
    let has_lost_socket = received.flags.contains(ReturnFlags::CTRUNC);
    if is_closed || has_lost_socket {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }

    let socket = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    Ok((byte, socket))
}

/// A path that fits the 108 bytes of a socket address, because it leads through
/// `/proc/self/fd`. Where `/proc` is not mounted, it is the path as given.
struct ShortPath {
    path: PathBuf,
    /// The path works only while this descriptor is open.
    _folder: File,
}

impl ShortPath {
    fn to(path: &Path) -> io::Result<Self> {
        let absolute = std::path::absolute(path)?;
        let folder = File::open(absolute.parent().unwrap_or(&absolute))?;

        let link_to_folder = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string());
        let path = if link_to_folder.exists() {
            link_to_folder.join(absolute.file_name().unwrap_or_default())
        } else {
            absolute
        };
        Ok(Self {
            path,
            _folder: folder,
        })
    }
}

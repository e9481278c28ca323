//! Sockets that come from another process: systemd, or an earlier rollcall.

use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

/// Call it before any thread starts, since it clears variables.
pub fn activated_sockets() -> Vec<OwnedFd> {
    let mut passed = listenfd::ListenFd::from_env();
    let descriptors = (0..passed.len()).filter_map(|index| passed.take_raw_fd(index).ok()?);
    // SAFETY: systemd gave each of these to this process, and each is taken once.
    descriptors
        .map(|fd| unsafe { OwnedFd::from_raw_fd(fd) })
        .collect()
}

/// Sends one byte, and with it the socket if there is one.
pub fn send_socket(stream: impl AsFd, byte: u8, socket: Option<&OwnedFd>) -> io::Result<()> {
    let sockets = Vec::from_iter(socket.map(AsFd::as_fd));
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if socket.is_some() {
        control.push(SendAncillaryMessage::ScmRights(&sockets));
    }
    sendmsg(
        stream,
        &[IoSlice::new(&[byte])],
        &mut control,
        SendFlags::NOSIGNAL,
    )?;
    Ok(())
}

pub fn receive_socket(stream: impl AsFd) -> io::Result<(u8, Option<OwnedFd>)> {
    let (mut byte, mut space) = (
        [0],
        [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))],
    );
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = recvmsg(
        stream,
        &mut [IoSliceMut::new(&mut byte)],
        &mut control,
        RecvFlags::CMSG_CLOEXEC,
    )?;
    if received.bytes == 0 || received.flags.contains(ReturnFlags::CTRUNC) {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let socket = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    Ok((byte[0], socket))
}

/// A non-blocking listener for this user alone. It takes the place of any earlier
/// socket in one step.
pub fn bind_unix(path: &Path) -> io::Result<UnixListener> {
    use std::os::unix::fs::FileTypeExt;
    if fs::metadata(path).is_ok_and(|metadata| !metadata.file_type().is_socket()) {
        return Err(io::Error::other("it exists, and is no socket"));
    }
    let (_folder, path) = shortened(path)?;
    let draft = path.with_extension("new");
    let _ = fs::remove_file(&draft);
    let listener = UnixListener::bind(&draft)?;
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o600))?;
    fs::rename(draft, path)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

pub fn connect_unix(path: &Path) -> io::Result<UnixStream> {
    let (_folder, path) = shortened(path)?;
    UnixStream::connect(path)
}

/// A socket's path has room for 108 bytes. This one works while the folder is open.
fn shortened(path: &Path) -> io::Result<(File, PathBuf)> {
    let path = std::path::absolute(path)?;
    let folder = File::open(path.parent().unwrap_or(&path))?;
    let short = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string());
    let has_proc = short.exists();
    Ok((
        folder,
        if has_proc {
            short.join(path.file_name().unwrap_or_default())
        } else {
            path
        },
    ))
}

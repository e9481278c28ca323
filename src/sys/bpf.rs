//! What the kernel's path needs besides the BPF system call.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::io;
use std::path::Path;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The name of each interface of this network, by its index.
pub fn interfaces() -> io::Result<BTreeMap<u32, String>> {
    // SAFETY: it takes no argument, and gives null or a list that is ours to free.
    let list = unsafe { libc::if_nameindex() };
    if list.is_null() {
        return Err(io::Error::last_os_error());
    }

    let mut found = BTreeMap::new();
    for place in 0.. {
        // SAFETY: the list ends with an entry whose index is 0, and this goes no further.
        let entry = unsafe { &*list.add(place) };
        if entry.if_index == 0 {
            break;
        }
        // SAFETY: every other entry has a name that ends with a zero byte.
        let name = unsafe { CStr::from_ptr(entry.if_name) };
        found.insert(entry.if_index, name.to_string_lossy().into_owned());
    }
    // SAFETY: the list came from `if_nameindex`, and nothing borrows from it any more.
    unsafe { libc::if_freenameindex(list) };
    Ok(found)
}

/// Fails unless `folder` is on a bpf file system.
pub fn check_takes_pins(folder: &Path) -> io::Result<()> {
    // The type of the field differs between platforms, and the number has 32 bits.
    let kind = rustix::fs::statfs(folder)?.f_type as u32;
    if kind != libc::BPF_FS_MAGIC as u32 {
        return Err(io::Error::other("it is on another kind of file system"));
    }
    Ok(())
}

/// The clock that a BPF program reads.
pub fn time_since_boot() -> Duration {
    clock_gettime(ClockId::Boottime)
        .try_into()
        .unwrap_or_default()
}

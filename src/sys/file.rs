//! What a file has beside its content: a version, and extended attributes.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};

/// A value that differs whenever a file was written, replaced or had its mode changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileVersion {
    device: u64,
    inode: u64,
    len: u64,
    /// The inode's change time. Unlike the modification time, it cannot be set back.
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl From<&Metadata> for FileVersion {
    fn from(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            len: metadata.len(),
            changed_seconds: metadata.ctime(),
            changed_nanoseconds: metadata.ctime_nsec(),
        }
    }
}

/// Copies the extended attributes, which hold ACLs and the SELinux label.
pub fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    let mut list = vec![0; MAX_ATTRIBUTE_LEN];
    // A file system without attributes refuses to list them, and has none to copy.
    let list_len = flistxattr(from, &mut list[..]).unwrap_or(0);
    let names = list[..list_len].split(|byte| *byte == 0);

    let mut value = vec![0; MAX_ATTRIBUTE_LEN];
    for name in names.filter(|name| !name.is_empty()) {
        let value_len = fgetxattr(from, name, &mut value[..])?;
        fsetxattr(to, name, &value[..value_len], XattrFlags::empty())?;
    }
    Ok(())
}

/// Linux's limit on one value, and on the list of names.
const MAX_ATTRIBUTE_LEN: usize = 64 << 10;

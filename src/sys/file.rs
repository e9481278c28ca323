//! What a file has beside its content.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};

/// Copies the extended attributes, which hold ACLs and the SELinux label.
pub fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    let (mut names, mut value) = (vec![0; MAX_ATTRIBUTE_LEN], vec![0; MAX_ATTRIBUTE_LEN]);
    // Not every file system has them.
    let len = flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..len]
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
    {
        let len = fgetxattr(from, name, &mut value[..])?;
        fsetxattr(to, name, &value[..len], XattrFlags::empty())?;
    }
    Ok(())
}

const MAX_ATTRIBUTE_LEN: usize = 64 << 10;

/// Differs whenever a file was written, replaced or had its mode changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileVersion {
    identity: (u64, u64),
    len: u64,
    /// Unlike the modification time, this cannot be set back.
    changed: (i64, i64),
}

impl From<&Metadata> for FileVersion {
    fn from(metadata: &Metadata) -> Self {
        Self {
            identity: (metadata.dev(), metadata.ino()),
            len: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

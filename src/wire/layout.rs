//! Where the names lie in the data of each type.

use super::{NameRef, Type};

/// Fixed bytes, then strings, then names, then a tail of this or any length.
pub(super) struct Layout {
    pub skip: usize,
    pub texts: usize,
    pub names: usize,
    pub tail: Option<usize>,
}

/// The types whose names a sender may have compressed (RFC 3597, section 4).
pub(super) fn layout(rtype: Type) -> Layout {
    let (skip, texts, names, tail) = match rtype.0 {
        1 => (0, 0, 0, Some(4)),
        28 => (0, 0, 0, Some(16)),
        // NS, MD, MF, CNAME, MB, MG, MR, PTR, DNAME
        2..=5 | 7..=9 | 12 | 39 => (0, 0, 1, Some(0)),
        6 => (0, 0, 2, Some(20)),
        // MINFO, RP
        14 | 17 => (0, 0, 2, Some(0)),
        // MX, AFSDB, RT, KX
        15 | 18 | 21 | 36 => (2, 0, 1, Some(0)),
        // SIG, PX, NXT, SRV, NAPTR
        24 => (18, 0, 1, None),
        26 => (2, 0, 2, Some(0)),
        30 => (0, 0, 1, None),
        33 => (6, 0, 1, Some(0)),
        35 => (4, 3, 1, Some(0)),
        _ => (0, 0, 0, None),
    };
    Layout {
        skip,
        texts,
        names,
        tail,
    }
}

impl Type {
    /// Whether `data` has this type's layout, with its names whole. A client that
    /// meets data that has not rejects the entire reply.
    pub fn is_layout_of(self, data: &[u8]) -> bool {
        let layout = layout(self);
        let tail = || {
            let mut rest = data.get(layout.skip..)?;
            for _ in 0..layout.texts {
                rest = rest.get(1 + usize::from(*rest.first()?)..)?;
            }
            for _ in 0..layout.names {
                rest = &rest[NameRef::read(rest)?.bytes().len()..];
            }
            Some(rest.len())
        };
        tail().is_some_and(|len| layout.tail.is_none_or(|wanted| wanted == len))
    }
}

//! Sources of names. Each turns what it reads into changes for the registry,
//! and knows nothing of DNS packets.

pub mod apex;
pub mod files;
pub mod hosts;
pub mod kubernetes;
pub mod zone_file;

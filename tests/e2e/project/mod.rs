//! Holds the source to its layout, and the manual to the binary.

mod circles;
mod imports;
mod install;
mod layout;
mod manual;

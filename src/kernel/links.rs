//! Attaches the program to interfaces as they come, and pins it so that it outlives the process.
//!
//! Only the links are pinned, and they keep the program and its maps alive. A successor puts its own
//! program into each link in one step. That is also how it says that it has adopted the link: a
//! process that stops removes only those that still have the program which it left in them.
//! While two processes run they share one link on each interface, which either may adopt.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use aya::pin::PinError;
use aya::programs::links::{FdLink, LinkError, PinnedLink};
use aya::programs::tc::TcAttachOptions;
use aya::programs::{LinkOrder, ProgramError, TcAttachType};

use super::program::Program;
use crate::config::corefile::glob;
use crate::sys;

/// The program, and where it is attached.
pub struct Links {
    program: Program,
    patterns: Vec<String>,
    /// Absent if nothing is to outlive the process.
    folder: Option<PathBuf>,
    /// By the interface's index.
    links: BTreeMap<u32, Link>,
    /// The interfaces that have been given this process's program.
    served: BTreeSet<u32>,
    /// The interfaces whose failure has been logged. They are tried again in each scan.
    reported: BTreeSet<u32>,
}

struct Link {
    handle: FdLink,
    id: u32,
    /// The one that it had when this process last touched it.
    program_id: u32,
    /// How many scans in a row have found another.
    scans_since_adoption: u8,
}

#[derive(Debug, thiserror::Error)]
enum AttachError {
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error(transparent)]
    Pin(#[from] PinError),
}

impl Links {
    /// Takes the links that an earlier process has left in `folder`, and leaves them as they are.
    pub fn new(program: Program, patterns: Vec<String>, folder: Option<PathBuf>) -> Self {
        let folder = folder.filter(|folder| make_folder(folder));
        let pins = folder.iter().flat_map(fs::read_dir).flatten().flatten();
        let open = |pin: fs::DirEntry| {
            let index = pin.file_name().to_str()?.parse().ok()?;
            Some((index, Link::from_pin(&pin.path())?))
        };
        Self {
            program,
            patterns,
            links: pins.filter_map(open).collect(),
            folder,
            served: BTreeSet::new(),
            reported: BTreeSet::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.links.len()
    }

    /// Puts the program on each interface that matches, and forgets those that are gone.
    pub fn follow_interfaces(&mut self) {
        let Ok(mut wanted) = sys::interfaces() else {
            return;
        };
        wanted.retain(|_, name| {
            self.patterns
                .iter()
                .any(|pattern| glob::matches(pattern, name))
        });

        self.served.retain(|index| wanted.contains_key(index));
        self.reported.retain(|index| wanted.contains_key(index));
        for index in Vec::from_iter(self.links.keys().copied()) {
            if !wanted.contains_key(&index) {
                self.unpin(index);
                self.links.remove(&index);
            }
        }
        for (index, name) in wanted {
            let Err(error) = self.tend(index, &name) else {
                self.reported.remove(&index);
                continue;
            };
            self.served.remove(&index);
            if self.reported.insert(index) {
                let with_causes = anyhow::Error::from(error);
                tracing::warn!("the socket answers for the interface {name}: {with_causes:#}");
            }
        }
    }

    fn tend(&mut self, index: u32, name: &str) -> Result<(), AttachError> {
        self.give_up_second_link(index);
        let is_new = self.served.insert(index);
        let is_orphan = self.links.get_mut(&index).is_some_and(Link::is_orphan);
        if (is_new || is_orphan) && self.replace(index).is_err() {
            self.attach(index, name)?;
        }

        // A predecessor that stopped may have taken the pin of a link that both held, and an
        // operator the whole folder.
        if let Some(path) = self.pin_path(index).filter(|path| !path.exists())
            && let Some(mut link) = self.links.remove(&index)
        {
            let _ = self.folder.as_ref().map(fs::create_dir_all);
            link.handle = link.handle.pin(path)?.into();
            self.links.insert(index, link);
        }
        Ok(())
    }

    /// Two processes may attach at the same moment. The one whose link is not pinned then goes over
    /// to the one that is, or it could not take that back if the other died.
    fn give_up_second_link(&mut self, index: u32) {
        if let Some(held) = self.links.get(&index)
            && let Some(pinned) = self.pinned_link(index)
            && pinned.id != held.id
        {
            self.links.remove(&index);
            self.served.remove(&index);
        }
    }

    /// Fails if there is no link, or if its interface is gone and another has the index now.
    fn replace(&mut self, index: u32) -> Result<(), AttachError> {
        // During a handover, the other process may have seen the interface first.
        let held = self.links.remove(&index);
        let old = held.or_else(|| self.pinned_link(index));
        let old = old.ok_or(ProgramError::NotAttached)?;

        let program = self.program.classifier()?;
        let id = program.attach_to_link(old.handle.try_into()?)?;
        let handle = program.take_link(id)?.try_into()?;
        self.links.insert(index, Link::new(handle)?);
        Ok(())
    }

    /// It goes first, since a dataplane's program may end a packet's way through the list.
    fn attach(&mut self, index: u32, name: &str) -> Result<(), AttachError> {
        let program = self.program.classifier()?;
        let order = TcAttachOptions::TcxOrder(LinkOrder::first());
        let id = program.attach_with_options(name, TcAttachType::Ingress, order)?;
        let handle = program.take_link(id)?.try_into()?;
        self.unpin(index);
        self.links.insert(index, Link::new(handle)?);
        Ok(())
    }

    fn unpin(&self, index: u32) {
        if let Some(path) = self.pin_path(index) {
            let _ = fs::remove_file(path);
        }
    }

    fn pinned_link(&self, index: u32) -> Option<Link> {
        Link::from_pin(&self.pin_path(index)?)
    }

    fn pin_path(&self, index: u32) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(index.to_string()))
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        for (index, link) in &self.links {
            if !link.is_adopted() {
                self.unpin(*index);
            }
        }
    }
}

impl Link {
    fn new(handle: FdLink) -> Result<Self, LinkError> {
        let info = handle.info()?;
        Ok(Self {
            handle,
            id: info.id(),
            program_id: info.program_id(),
            scans_since_adoption: 0,
        })
    }

    fn from_pin(path: &Path) -> Option<Self> {
        Self::new(PinnedLink::from_pin(path).ok()?.into()).ok()
    }

    fn is_adopted(&self) -> bool {
        let now = self.handle.info();
        now.is_ok_and(|now| now.program_id() != self.program_id)
    }

    /// Call it once in each scan. A handover ends right after the links are adopted. So if the link
    /// still has another process's program by now, that process has died and its table is frozen.
    fn is_orphan(&mut self) -> bool {
        self.scans_since_adoption = if self.is_adopted() {
            self.scans_since_adoption + 1
        } else {
            0
        };
        self.scans_since_adoption > 2
    }
}

fn make_folder(folder: &Path) -> bool {
    let outcome = fs::create_dir_all(folder).and_then(|()| sys::check_takes_pins(folder));
    if let Err(error) = &outcome {
        tracing::warn!(
            "the kernel's answers will end with this process: cannot use {}: {error}; \
             mount a bpf file system on /sys/fs/bpf",
            folder.display()
        );
    }
    outcome.is_ok()
}

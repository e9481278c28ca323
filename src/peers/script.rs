//! The user's command, and how the peers are handed to it.

use std::net::IpAddr;
use std::process::Command;

use super::children::Children;
use super::error::{RunError, SetupError};
use super::group::Group;

/// The value of `-on-start` or `-on-change`, split into words. No shell is used.
#[derive(Clone)]
pub struct Script {
    flag: &'static str,
    program: String,
    arguments: Vec<String>,
}

impl Script {
    /// Gives nothing if `text`, the value of `flag`, has no words.
    pub fn parse(flag: &'static str, text: Option<&str>) -> Result<Option<Self>, SetupError> {
        let words = shell_words::split(text.unwrap_or_default());
        let words = words.map_err(|cause| SetupError::Quotes { flag, cause })?;
        let Some((program, arguments)) = words.split_first() else {
            return Ok(None);
        };
        Ok(Some(Self {
            flag,
            program: program.clone(),
            arguments: arguments.to_vec(),
        }))
    }

    /// Runs the command with a peer on each line of its input, and waits for its end.
    pub async fn run(
        &self,
        children: &Children,
        group: &Group,
        pod_address: Option<IpAddr>,
    ) -> Result<(), RunError> {
        tracing::info!("running {} with {} peers", self.flag, group.peers.len());
        let mut command = self.command(group, pod_address);
        let input = group.peers.iter().flat_map(|peer| [peer, "\n"]).collect();
        match children.run(&mut command, input).await {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(RunError::Failed {
                flag: self.flag,
                program: self.program.clone(),
                status,
            }),
            Err(cause) => Err(RunError::Spawn {
                flag: self.flag,
                program: self.program.clone(),
                cause,
            }),
        }
    }

    /// The command, with the variables that peer-finder sets.
    fn command(&self, group: &Group, pod_address: Option<IpAddr>) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command.env("HOST_ADDRESS", &group.own);
        command.env("HOST_ADDRESS_TYPE", group.own_address.map_or("DNS", family));
        if let Some(address) = group.own_address {
            command.env("POD_IP", address.to_string());
        }
        if let Some(address) = group.own_address.or(pod_address) {
            command.env("POD_IP_TYPE", family(address));
        }
        command
    }
}

fn family(address: IpAddr) -> &'static str {
    match address {
        IpAddr::V4(_) => "IPv4",
        IpAddr::V6(_) => "IPv6",
    }
}

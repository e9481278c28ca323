//! The settings of the answers that the kernel gives.

use std::time::Duration;

use crate::config::declare::{Heading, Key, topic};
use crate::config::values::Period;

topic! {
    /// Answering in the kernel.
    pub struct KernelSettings under Heading::Operation {
        /// Answer cluster names in the kernel, at each pod's interface; no NetworkPolicy sees those queries
        ///
        /// See [the kernel](kernel.md).
        kernel_answers: bool = Key::switch();

        /// The interfaces that lead to pods; one * stands for any part of a name
        kernel_interface: Vec<String> = Key::value("GLOB").list().otherwise(USUAL_INTERFACES);

        /// How long the kernel goes on answering after the process has died; needs --state-dir
        kernel_grace: Duration as Period = Key::value("TIME").default("5m");
    }
}

impl KernelSettings {
    /// Those of `--kernel-interface`, or else the usual ones.
    #[cfg(feature = "kernel")]
    pub fn interface_patterns(&self) -> Vec<String> {
        if !self.kernel_interface.is_empty() {
            return self.kernel_interface.clone();
        }
        USUAL_INTERFACES.split(", ").map(String::from).collect()
    }
}

/// The names that the common CNI plugins give to the node's end of a pod's link.
const USUAL_INTERFACES: &str = "veth*, cali*, lxc*, eni*, gke*, azv*";

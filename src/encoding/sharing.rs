//! Lets the Services that a reader builds share the values that they repeat.
//!
//! Many Services have the same ports, and a Service has the same endpoints under each
//! cluster domain. A feeder holds one copy of these. Without this file, its followers
//! would hold one for each name.

use std::sync::Arc;

use crate::record::{Endpoint, Endpoints, Port};

/// The last value of each kind that was read. An equal one that follows is not kept twice.
#[derive(Default)]
pub struct SharedValues {
    service_ports: Arc<[Port]>,
    endpoint_ports: Arc<[Port]>,
    endpoints: Arc<Endpoints>,
}

impl SharedValues {
    /// The sorted ports of a Service.
    pub fn service_ports(&mut self, ports: Vec<Port>) -> Arc<[Port]> {
        share_ports(ports, &mut self.service_ports)
    }

    /// The sorted ports of some endpoints.
    pub fn endpoint_ports(&mut self, ports: Vec<Port>) -> Arc<[Port]> {
        share_ports(ports, &mut self.endpoint_ports)
    }

    /// The packed endpoints of a Service.
    pub fn endpoints(&mut self, endpoints: Vec<Endpoint<'_>>) -> Arc<Endpoints> {
        let endpoints = Endpoints::new(endpoints);
        if endpoints != *self.endpoints {
            self.endpoints = Arc::new(endpoints);
        }
        Arc::clone(&self.endpoints)
    }
}

fn share_ports(mut ports: Vec<Port>, last: &mut Arc<[Port]>) -> Arc<[Port]> {
    ports.sort_unstable();
    if *ports != **last {
        *last = ports.into();
    }
    Arc::clone(last)
}

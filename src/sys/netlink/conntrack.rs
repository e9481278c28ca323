//! Makes an nftables table that keeps the queries to some addresses, and their
//! replies, out of connection tracking.

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;

use rustix::net::netlink::NETFILTER;

use super::request::{Attributes, Request, octets};

/// Adds `notrack` rules for UDP and TCP to and from each of `servers`. The kernel
/// removes them when the returned socket closes. That needs Linux 5.12.
pub fn skip_conntrack(servers: &[SocketAddr]) -> io::Result<OwnedFd> {
    // During a handover, the old and the new process each have a table.
    let table = format!("rollcall-{:08x}", fastrand::u32(..));

    let mut commands = vec![new_table(&table)];
    for chain in CHAINS {
        commands.push(new_chain(&table, chain));
        for &server in servers {
            for protocol in [libc::IPPROTO_UDP, libc::IPPROTO_TCP] {
                for direction in [Direction::ToServer, Direction::FromServer] {
                    let rule = notrack_rule(server, protocol, direction);
                    commands.push(new_rule(&table, chain, &rule));
                }
            }
        }
    }
    transaction(&commands).send(Some(NETFILTER))
}

/// One change to the ruleset.
struct Command {
    kind: i32,
    attributes: Attributes,
}

#[derive(Clone, Copy)]
struct Chain {
    name: &'static str,
    hook: i32,
}

/// Packets from pods pass the first, and those from this node the second.
const CHAINS: [Chain; 2] = [
    Chain {
        name: "prerouting",
        hook: libc::NF_INET_PRE_ROUTING,
    },
    Chain {
        name: "output",
        hook: libc::NF_INET_LOCAL_OUT,
    },
];

#[derive(Clone, Copy)]
enum Direction {
    ToServer,
    FromServer,
}

/// Wraps `commands` in a batch, which the kernel applies whole or not at all.
fn transaction(commands: &[Command]) -> Request {
    let batch_header = header(libc::NFPROTO_UNSPEC, libc::NFNL_SUBSYS_NFTABLES as u16);
    let command_header = header(libc::NFPROTO_INET, 0);
    let none = Attributes::new();

    let mut request = Request::default();
    request.push(libc::NFNL_MSG_BATCH_BEGIN as u16, 0, &batch_header, &none);
    for (index, command) in commands.iter().enumerate() {
        let kind = (libc::NFNL_SUBSYS_NFTABLES << 8 | command.kind) as u16;
        let mut flags = libc::NLM_F_CREATE;
        // The kernel reports any failure unasked, so only the last success is of interest.
        if index + 1 == commands.len() {
            flags |= libc::NLM_F_ACK;
        }
        request.push(kind, flags, &command_header, &command.attributes);
    }
    request.push(libc::NFNL_MSG_BATCH_END as u16, 0, &batch_header, &none);
    request
}

/// A `struct nfgenmsg`.
fn header(family: i32, resource_id: u16) -> Vec<u8> {
    let mut header = vec![family as u8, libc::NFNETLINK_V0 as u8];
    header.extend(resource_id.to_be_bytes());
    header
}

fn new_table(table: &str) -> Command {
    let attributes = Attributes::new()
        .text(NFTA_TABLE_NAME, table)
        .number(NFTA_TABLE_FLAGS, NFT_TABLE_F_OWNER);
    Command {
        kind: libc::NFT_MSG_NEWTABLE,
        attributes,
    }
}

fn new_chain(table: &str, chain: Chain) -> Command {
    // The raw priority comes before conntrack's.
    let hook = Attributes::new()
        .number(NFTA_HOOK_HOOKNUM, chain.hook)
        .number(NFTA_HOOK_PRIORITY, libc::NF_IP_PRI_RAW);
    let attributes = Attributes::new()
        .text(NFTA_CHAIN_TABLE, table)
        .text(NFTA_CHAIN_NAME, chain.name)
        .nested(NFTA_CHAIN_HOOK, &hook)
        .text(NFTA_CHAIN_TYPE, "filter");
    Command {
        kind: libc::NFT_MSG_NEWCHAIN,
        attributes,
    }
}

fn new_rule(table: &str, chain: Chain, expressions: &[Attributes]) -> Command {
    let mut list = Attributes::new();
    for expression in expressions {
        list = list.nested(NFTA_LIST_ELEM, expression);
    }
    let attributes = Attributes::new()
        .text(NFTA_RULE_TABLE, table)
        .text(NFTA_RULE_CHAIN, chain.name)
        .nested(NFTA_RULE_EXPRESSIONS, &list);
    Command {
        kind: libc::NFT_MSG_NEWRULE,
        attributes,
    }
}

/// The expressions of a rule such as `ip daddr ADDRESS udp dport PORT notrack`. Each
/// test loads a value into a register, and then compares the register.
fn notrack_rule(server: SocketAddr, protocol: i32, direction: Direction) -> Vec<Attributes> {
    let (family, source_address_offset) = match server {
        SocketAddr::V4(_) => (libc::NFPROTO_IPV4, IPV4_SOURCE_OFFSET),
        SocketAddr::V6(_) => (libc::NFPROTO_IPV6, IPV6_SOURCE_OFFSET),
    };
    let address = octets(server.ip());
    let port = server.port().to_be_bytes();

    // In each header, the destination follows right after the source.
    let (address_offset, port_offset) = match direction {
        Direction::FromServer => (source_address_offset, SOURCE_PORT_OFFSET),
        Direction::ToServer => (
            source_address_offset + address.len(),
            SOURCE_PORT_OFFSET + port.len(),
        ),
    };
    let ip_header = libc::NFT_PAYLOAD_NETWORK_HEADER;
    let transport_header = libc::NFT_PAYLOAD_TRANSPORT_HEADER;

    vec![
        load_meta(libc::NFT_META_NFPROTO),
        equals(&[family as u8]),
        load_payload(ip_header, address_offset, address.len()),
        equals(&address),
        load_meta(libc::NFT_META_L4PROTO),
        equals(&[protocol as u8]),
        load_payload(transport_header, port_offset, port.len()),
        equals(&port),
        expression("notrack", &Attributes::new()),
    ]
}

fn load_meta(key: i32) -> Attributes {
    let data = Attributes::new()
        .number(NFTA_META_DREG, libc::NFT_REG_1)
        .number(NFTA_META_KEY, key);
    expression("meta", &data)
}

fn load_payload(header: i32, offset: usize, len: usize) -> Attributes {
    let data = Attributes::new()
        .number(NFTA_PAYLOAD_DREG, libc::NFT_REG_1)
        .number(NFTA_PAYLOAD_BASE, header)
        .number(NFTA_PAYLOAD_OFFSET, offset as i32)
        .number(NFTA_PAYLOAD_LEN, len as i32);
    expression("payload", &data)
}

fn equals(value: &[u8]) -> Attributes {
    let value = Attributes::new().bytes(NFTA_DATA_VALUE, value);
    let data = Attributes::new()
        .number(NFTA_CMP_SREG, libc::NFT_REG_1)
        .number(NFTA_CMP_OP, libc::NFT_CMP_EQ)
        .nested(NFTA_CMP_DATA, &value);
    expression("cmp", &data)
}

fn expression(name: &str, data: &Attributes) -> Attributes {
    Attributes::new()
        .text(NFTA_EXPR_NAME, name)
        .nested(NFTA_EXPR_DATA, data)
}

const IPV4_SOURCE_OFFSET: usize = 12;
const IPV6_SOURCE_OFFSET: usize = 8;
/// The same for UDP and TCP.
const SOURCE_PORT_OFFSET: usize = 0;

// These have their names and values from <linux/netfilter/nf_tables.h>. Neither libc
// nor linux-raw-sys defines them.

/// Ties a table to the socket that made it.
const NFT_TABLE_F_OWNER: i32 = 2;
const NFTA_TABLE_NAME: u16 = 1;
const NFTA_TABLE_FLAGS: u16 = 2;
const NFTA_CHAIN_TABLE: u16 = 1;
const NFTA_CHAIN_NAME: u16 = 3;
const NFTA_CHAIN_HOOK: u16 = 4;
const NFTA_CHAIN_TYPE: u16 = 7;
const NFTA_HOOK_HOOKNUM: u16 = 1;
const NFTA_HOOK_PRIORITY: u16 = 2;
const NFTA_RULE_TABLE: u16 = 1;
const NFTA_RULE_CHAIN: u16 = 2;
const NFTA_RULE_EXPRESSIONS: u16 = 4;
const NFTA_LIST_ELEM: u16 = 1;
const NFTA_EXPR_NAME: u16 = 1;
const NFTA_EXPR_DATA: u16 = 2;
const NFTA_META_DREG: u16 = 1;
const NFTA_META_KEY: u16 = 2;
const NFTA_PAYLOAD_DREG: u16 = 1;
const NFTA_PAYLOAD_BASE: u16 = 2;
const NFTA_PAYLOAD_OFFSET: u16 = 3;
const NFTA_PAYLOAD_LEN: u16 = 4;
const NFTA_CMP_SREG: u16 = 1;
const NFTA_CMP_OP: u16 = 2;
const NFTA_CMP_DATA: u16 = 3;
const NFTA_DATA_VALUE: u16 = 1;

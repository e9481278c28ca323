//! Puts addresses on `lo`, and keeps their DNS traffic out of conntrack. Both undo
//! themselves when the process is gone, however it ended.
//!
//! These few messages are written here: the crates for nftables bind C libraries,
//! and the `nft` program cannot make a table that dies with this process.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

/// The address lapses unless this is called again within `lifetime`.
pub fn lease_address(address: IpAddr, lifetime: Duration) -> io::Result<()> {
    const LOOPBACK_INDEX: u32 = 1;
    let (family, bytes) = parts(address);
    let header = [
        family,
        bytes.len() as u8 * 8,
        libc::IFA_F_NODAD as u8,
        libc::RT_SCOPE_HOST,
    ];
    let seconds = (lifetime.as_secs() as u32).to_ne_bytes();
    let body = [
        &header[..],
        &LOOPBACK_INDEX.to_ne_bytes(),
        &attribute(libc::IFA_LOCAL, &bytes),
        &attribute(
            libc::IFA_CACHEINFO,
            [seconds, seconds, [0; 4], [0; 4]].as_flattened(),
        ),
    ];
    let flags = libc::NLM_F_ACK | libc::NLM_F_CREATE | libc::NLM_F_REPLACE;
    exchange(None, &message(libc::RTM_NEWADDR, flags, &body.concat())).map(drop)
}

/// The kernel removes the rules when the returned socket closes. That needs Linux 5.12.
pub fn skip_conntrack(servers: &[SocketAddr]) -> io::Result<OwnedFd> {
    const OWNER: u32 = 2;
    // The process that takes over has a table of its own for a moment.
    let table = text(1, &format!("rollcall-{:08x}", fastrand::u32(..)));
    let mut changes = vec![(
        libc::NFT_MSG_NEWTABLE,
        [table.clone(), number(2, OWNER)].concat(),
    )];
    for (chain, hook) in [
        ("prerouting", libc::NF_INET_PRE_ROUTING),
        ("output", libc::NF_INET_LOCAL_OUT),
    ] {
        let hook = nested(
            4,
            &[
                number(1, hook as u32),
                number(2, libc::NF_IP_PRI_RAW as u32),
            ],
        );
        changes.push((
            libc::NFT_MSG_NEWCHAIN,
            [table.clone(), text(3, chain), hook, text(7, "filter")].concat(),
        ));
        for &server in servers {
            for (protocol, is_reply) in [libc::IPPROTO_UDP, libc::IPPROTO_TCP]
                .into_iter()
                .flat_map(|p| [(p, false), (p, true)])
            {
                let rule = [
                    table.clone(),
                    text(2, chain),
                    rule(server, protocol as u8, is_reply),
                ];
                changes.push((libc::NFT_MSG_NEWRULE, rule.concat()));
            }
        }
    }
    let edge = |kind: i32| message(kind as u16, 0, &[0, 0, 0, libc::NFNL_SUBSYS_NFTABLES as u8]);
    let mut batch = edge(libc::NFNL_MSG_BATCH_BEGIN);
    for (index, (kind, attributes)) in changes.iter().enumerate() {
        // Any failure is reported, and success only for the last.
        let ack = if index + 1 == changes.len() {
            libc::NLM_F_ACK
        } else {
            0
        };
        let body = [&[libc::NFPROTO_INET as u8, 0, 0, 0], &attributes[..]].concat();
        let kind = (libc::NFNL_SUBSYS_NFTABLES << 8 | kind) as u16;
        batch.extend(message(kind, ack | libc::NLM_F_CREATE, &body));
    }
    batch.extend(edge(libc::NFNL_MSG_BATCH_END));
    exchange(Some(net::netlink::NETFILTER), &batch)
}

/// As `nft` would write it: `ip daddr ADDRESS udp dport PORT notrack`.
fn rule(server: SocketAddr, protocol: u8, is_reply: bool) -> Vec<u8> {
    let register = || number(1, libc::NFT_REG_1 as u32);
    let expression = |name: &str, data: &[Vec<u8>]| nested(1, &[text(1, name), nested(2, data)]);
    let equals = |value: &[u8]| {
        let value = nested(3, &[attribute(1, value)]);
        expression(
            "cmp",
            &[register(), number(2, libc::NFT_CMP_EQ as u32), value],
        )
    };
    let meta = |key: i32, value: u8| {
        [
            expression("meta", &[register(), number(2, key as u32)]),
            equals(&[value]),
        ]
        .concat()
    };
    let field = |header: i32, source_offset: usize, value: &[u8]| {
        // In each header the destination follows the source.
        let offset = source_offset + if is_reply { 0 } else { value.len() };
        let place = [
            register(),
            number(2, header as u32),
            number(3, offset as u32),
            number(4, value.len() as u32),
        ];
        [expression("payload", &place), equals(value)].concat()
    };
    let (family, address) = parts(server.ip());
    let expressions = [
        meta(libc::NFT_META_NFPROTO, family),
        field(
            libc::NFT_PAYLOAD_NETWORK_HEADER,
            if server.is_ipv4() { 12 } else { 8 },
            &address,
        ),
        meta(libc::NFT_META_L4PROTO, protocol),
        field(
            libc::NFT_PAYLOAD_TRANSPORT_HEADER,
            0,
            &server.port().to_be_bytes(),
        ),
        expression("notrack", &[]),
    ];
    nested(4, &expressions)
}

fn exchange(protocol: Option<Protocol>, request: &[u8]) -> io::Result<OwnedFd> {
    let socket = net::socket_with(
        AddressFamily::NETLINK,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        protocol,
    )?;
    set_socket_timeout(&socket, Timeout::Recv, Some(Duration::from_secs(5)))?;
    net::send(&socket, request, SendFlags::empty())?;
    // A header, and then the error number, negated.
    let mut reply = [[0; 4]; 5];
    net::recv(&socket, reply.as_flattened_mut(), RecvFlags::empty())?;
    match i32::from_ne_bytes(reply[4]) {
        0 => Ok(socket),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}

fn message(kind: u16, flags: i32, body: &[u8]) -> Vec<u8> {
    let (len, flags) = (16 + body.len() as u32, (flags | libc::NLM_F_REQUEST) as u16);
    [
        &len.to_ne_bytes()[..],
        &kind.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
        body,
    ]
    .concat()
}

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let mut bytes = [
        &(4 + value.len() as u16).to_ne_bytes()[..],
        &kind.to_ne_bytes(),
        value,
    ]
    .concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

fn nested(kind: u16, attributes: &[Vec<u8>]) -> Vec<u8> {
    attribute(kind | libc::NLA_F_NESTED as u16, &attributes.concat())
}

fn number(kind: u16, value: u32) -> Vec<u8> {
    attribute(kind, &value.to_be_bytes())
}

fn text(kind: u16, value: &str) -> Vec<u8> {
    attribute(kind, &[value.as_bytes(), &[0]].concat())
}

fn parts(address: IpAddr) -> (u8, Vec<u8>) {
    match address {
        IpAddr::V4(address) => (libc::AF_INET as u8, address.octets().into()),
        IpAddr::V6(address) => (libc::AF_INET6 as u8, address.octets().into()),
    }
}

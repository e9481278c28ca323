//! Other BPF programs on the pod's interface.

use aya::Ebpf;
use aya::maps::Array;
use aya::programs::tc::{NlOptions, TcAttachOptions, qdisc_add_clsact};
use aya::programs::{LinkOrder, SchedClassifier, TcAttachType};
use nix::sys::signal::Signal;

use super::{IPV4, Node, ON, REFUSED, end, wait_until_listed};
use crate::WEB;
use crate::support::process::{run, tool, wait_until_eq};

const INTERFACE: &str = "port2";
const FOR_THE_SOCKET: &str = "7.0.96.10.in-addr.arpa. PTR";

/// What a program says of a packet that it lets through.
#[derive(Clone, Copy)]
enum Verdict {
    NextProgram = -1,
    /// No later program sees the packet.
    Pass = 0,
}

struct Neighbour(Ebpf);

impl Neighbour {
    fn attach(place: TcAttachOptions, verdict: Verdict) -> Self {
        let object = tempfile::NamedTempFile::new().unwrap();
        let mut clang = tool("clang");
        clang.args(["-target", "bpf", "-O2", "-g", "-c"]);
        clang.arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/e2e/kernel/neighbour.c"
        ));
        clang.arg(format!("-DVERDICT={}", verdict as i32));
        clang.arg(format!(
            "-idirafter/usr/include/{}-linux-gnu",
            std::env::consts::ARCH
        ));
        run(clang.arg("-o").arg(object.path()));

        let mut loaded = Ebpf::load_file(object.path()).unwrap();
        let program: &mut SchedClassifier =
            loaded.program_mut("neighbour").unwrap().try_into().unwrap();
        program.load().unwrap();
        program
            .attach_with_options(INTERFACE, TcAttachType::Ingress, place)
            .unwrap();
        Self(loaded)
    }

    fn queries_seen(&self) -> u64 {
        let counts: Array<_, u64> = self.0.map("datagrams").unwrap().try_into().unwrap();
        counts.get(&0, 0).unwrap()
    }
}

fn ask_the_kernel_and_the_socket(node: &Node) {
    assert_eq!(node.ask(IPV4, WEB), "10.96.0.7");
    assert_eq!(
        node.ask(IPV4, FOR_THE_SOCKET),
        "web.shop.svc.cluster.local."
    );
}

#[test]
#[ignore = "needs root and clang: use tests/run"]
fn programs_behind_it_see_all_that_it_does_not_answer_and_outlast_it() {
    let node = Node::new();
    let last = || TcAttachOptions::TcxOrder(LinkOrder::last());
    qdisc_add_clsact(INTERFACE).unwrap();
    let classic = Neighbour::attach(
        TcAttachOptions::Netlink(NlOptions::default()),
        Verdict::Pass,
    );
    let earlier = Neighbour::attach(last(), Verdict::NextProgram);
    let mut old = node.serve(ON);
    let later = Neighbour::attach(last(), Verdict::NextProgram);
    let seen = || [&classic, &earlier, &later].map(Neighbour::queries_seen);

    ask_the_kernel_and_the_socket(&node);
    assert_eq!(seen(), [1; 3]);

    let new = node.serve(ON);
    assert!(old.process.exit_status().success());
    wait_until_listed(&new);
    ask_the_kernel_and_the_socket(&node);
    assert_eq!(seen(), [2; 3]);

    end(new, Signal::SIGTERM);
    assert_eq!(node.ask(IPV4, WEB), REFUSED);
    assert_eq!(seen(), [3; 3]);
}

#[test]
#[ignore = "needs root and clang: use tests/run"]
fn a_program_that_goes_ahead_of_it_decides_who_answers() {
    let node = Node::new();
    let server = node.serve(ON);
    let first = || TcAttachOptions::TcxOrder(LinkOrder::first());

    let polite = Neighbour::attach(first(), Verdict::NextProgram);
    ask_the_kernel_and_the_socket(&node);
    assert_eq!(polite.queries_seen(), 2);

    let last_word = Neighbour::attach(first(), Verdict::Pass);
    ask_the_kernel_and_the_socket(&node);
    assert_eq!(last_word.queries_seen(), 2);

    // With the process dead, any answer is the kernel's.
    end(server, Signal::SIGKILL);
    assert_eq!(node.ask(IPV4, WEB), REFUSED);
    drop(last_word);
    wait_until_eq(|| node.ask(IPV4, WEB), "10.96.0.7");
}

//! What is skipped is a fault of its object, found by name, until it is mended.

use serde_json::json;

use crate::record::Name;
use crate::testing::{Fixture, service, slice};

const HOSTNAME: &str = "external-dns.alpha.kubernetes.io/hostname";
const LABEL: &str = "discovery.kops.k8s.io/internal-name";

/// The current warnings and errors as `line: origin: fault`, sorted.
fn faults(fixture: &Fixture) -> Vec<String> {
    let mut lines = Vec::new();
    for found in fixture.store.faults() {
        let line = found.fault.place.as_ref().unwrap().line.unwrap();
        lines.push(format!("{line}: {}: {}", found.origin, found.fault));
    }
    lines.sort();
    lines
}

/// What `explain` would say of the origins behind `name`.
fn explained(fixture: &Fixture, name: &str) -> String {
    let name: Name = name.parse().unwrap();
    let mut sentences = Vec::new();
    for claimant in fixture.store.claims_to(name.as_ref()) {
        sentences.extend(claimant.reasons());
    }
    sentences.join("\n")
}

fn with_metadata(manifest: &str, more: &str) -> String {
    manifest.replace("namespace: shop", &format!("namespace: shop, {more}"))
}

#[test]
fn each_fault_has_its_object_and_line_is_explained_and_goes_when_mended() {
    let good = service("web", "clusterIP: 10.96.0.7");
    let pod = "---\nkind: Pod\nmetadata: {name: p, namespace: shop}\nstatus: {podIP: ten}\n";
    for (manifest, name, origin, cause) in [
        (
            service("web", "clusterIP: 10.96.0"),
            "web.shop.svc.cluster.local",
            "Service shop/web",
            "cluster IP \"10.96.0\" is not an IP address",
        ),
        (
            with_metadata(&good, "labels: [1]"),
            "web.shop.svc.cluster.local",
            "Service shop/web",
            "metadata.labels: invalid type",
        ),
        (
            service("web", ""),
            "web.shop.svc.cluster.local",
            "Service shop/web",
            "set spec.clusterIP",
        ),
        (
            service("web", "type: ExternalName, externalName: 192.0.2.9"),
            "web.shop.svc.cluster.local",
            "Service shop/web",
            "has the address 192.0.2.9 as its externalName",
        ),
        (
            slice("web-a", "", "{addresses: [ten]}"),
            "web.shop.svc.cluster.local",
            "EndpointSlice shop/web-a",
            "address \"ten\" is not an IP address",
        ),
        (
            pod.to_owned(),
            "shop.pod.cluster.local",
            "Pod shop/p",
            "pod IP \"ten\" is not an IP address",
        ),
        (
            with_metadata(&good, &format!("labels: {{{LABEL}: api}}")),
            "api.internal.corp",
            "the label on Service shop/web",
            "counts only in kube-system",
        ),
        (
            with_metadata(&good, &format!("annotations: {{{HOSTNAME}: web.corp}}")),
            "web.corp",
            "Service shop/web",
            "no LoadBalancer or NodePort",
        ),
        (
            with_metadata(
                &service("web", "type: NodePort, clusterIP: 10.96.0.7"),
                &format!("annotations: {{{HOSTNAME}: web.example}}"),
            ),
            "web.example",
            "Service shop/web",
            "is outside every zone",
        ),
    ] {
        let mut fixture = Fixture::new(&["--pods=verified", "--zone=corp", "--cluster-name=corp"]);
        fixture.load("a.yaml", &manifest).unwrap();
        let [fault] = &faults(&fixture)[..] else {
            panic!("{manifest} gave {:?}", faults(&fixture));
        };
        assert!(fault.starts_with(&format!("2: {origin}: ")), "{fault}");
        assert!(fault.contains(cause), "{fault}");
        assert!(explained(&fixture, name).contains(cause), "{manifest}");

        fixture.load("a.yaml", format!("\n\n{manifest}")).unwrap();
        assert_eq!(faults(&fixture), [fault.replacen('2', "4", 1)]);

        fixture.load("a.yaml", &good).unwrap();
        assert_eq!(faults(&fixture), [""; 0], "{manifest}");
    }
}

#[test]
fn a_name_that_is_served_in_spite_of_a_fault_is_not_said_to_be_missing() {
    const NAME: &str = "web.shop.svc.cluster.local";
    let typo = service("web", "clusterIP: 10.96.0");
    let mut fixture = Fixture::new(&[]);

    fixture.load("a.yaml", &typo).unwrap();
    let missing = format!("Service shop/web does not give {NAME}.: it is not served: cluster IP");
    assert!(explained(&fixture, NAME).starts_with(&missing));

    let doubtful = service("web", "type: ExternalName, externalName: 192.0.2.9");
    for (manifest, ending) in [
        (&doubtful, "prefer a headless Service with an EndpointSlice"),
        (&typo, "(its last good form keeps serving)"),
    ] {
        fixture.load("a.yaml", manifest).unwrap();
        assert_eq!(fixture.short("web.shop.svc~ A"), "192.0.2.9");

        let reason = explained(&fixture, NAME);
        assert!(reason.ends_with(ending), "{reason}");
        assert!(!reason.contains("does not give"), "{reason}");
        assert!(!reason.contains("is not served"), "{reason}");
    }
}

#[test]
fn the_line_is_where_the_object_begins_in_every_form() {
    let good = json!({"kind": "Namespace", "metadata": {"name": "shop"}});
    let kindless = json!({"metadata": {"name": "bad"}, "spec": {"clusterIP": "ten"}});
    let mut bad = kindless.clone();
    bad["kind"] = "Service".into();
    for text in [
        format!("{good}\n\n{bad}\n{good}"),
        format!("{good}\n\n{bad:#}"),
        format!("[\n{good},\n{bad:#},\n{good}]"),
        format!("{{\"items\": [{good}\n,\n{bad}\n], \"kind\": \"List\"}}"),
        format!("{{\"items\": [\n\n{kindless}\n], \"kind\": \"ServiceList\"}}"),
        format!("items:\n- {good}\n- {bad}\n- {good}\nkind: List"),
        format!("# note\r\n---\r\n{bad}\r\n---\r\n{good}"),
    ] {
        let mut fixture = Fixture::new(&[]);
        let errors = fixture.load("a.yaml", &text).unwrap();
        let want = "a.yaml:3: Service default/bad: ";
        assert!(
            matches!(&errors[..], [error] if error.starts_with(want)),
            "{text} gave {errors:?}"
        );
    }
}

#[test]
fn an_object_in_two_files_is_a_fault_while_they_differ() {
    let mut fixture = Fixture::new(&[]);
    let web = |ip: &str| service("web", &format!("clusterIP: {ip}"));
    fixture.load("a.yaml", web("10.96.0.1")).unwrap();
    fixture.load("b.yaml", web("10.96.0.2")).unwrap();
    let found = faults(&fixture);
    assert!(
        matches!(&found[..], [fault] if fault.ends_with("b.yaml; the latter counts")),
        "{found:?}"
    );

    fixture.load("a.yaml", web("10.96.0.2")).unwrap();
    assert_eq!(faults(&fixture), [""; 0]);
}

//! Kubernetes objects, as JSON.

use serde_json::{Value, json};

/// A Namespace with no labels.
pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// A Node with no status.
pub fn node(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}})
}

/// A Service. [`spec`] gives the usual spec.
pub fn service(namespace: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
}

/// A spec with one port, `http`. `cluster_ip` may be `None`, or empty for any.
pub fn spec(cluster_ip: &str) -> Value {
    json!({"clusterIP": cluster_ip, "ports": [{"name": "http", "port": 80}]})
}

/// A slice named `<service>-<suffix>`, of the family of its first address.
pub fn slice(service: &Value, suffix: &str, ports: Value, endpoints: Value) -> Value {
    let name = service["metadata"]["name"].as_str().unwrap();
    let first_address = endpoints[0]["addresses"][0].as_str().unwrap_or_default();
    json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
        "metadata": {
            "name": format!("{name}-{suffix}"),
            "namespace": service["metadata"]["namespace"],
            "labels": {"kubernetes.io/service-name": name},
        },
        "addressType": if first_address.contains(':') { "IPv6" } else { "IPv4" },
        "ports": ports, "endpoints": endpoints,
    })
}

/// A pod with the label `app`. No kubelet runs it: see [`running`].
pub fn pod(namespace: &str, name: &str, app: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "labels": {"app": app}},
        "spec": {"containers": [{"name": "main", "image": "none"}]},
    })
}

/// The patch of a pod's status that a kubelet would send.
pub fn running(addresses: &[&str], is_ready: bool) -> Value {
    let ips: Vec<Value> = addresses.iter().map(|ip| json!({"ip": ip})).collect();
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    json!({"status": {
        "phase": "Running", "podIP": addresses[0], "podIPs": ips, "conditions": [ready],
    }})
}

"""Kubernetes objects as dicts. A `place` is NAMESPACE/NAME, or just the name for a kind that has no namespace."""

import base64
from typing import Any

from certificates import Certificate

Object = dict[str, Any]

GATEWAY_API = "gateway.networking.k8s.io"
API_VERSIONS = {
    **dict.fromkeys(["Namespace", "Service", "Secret", "ConfigMap", "Event", "Pod"], "v1"),
    **dict.fromkeys(["GatewayClass", "Gateway", "HTTPRoute", "GRPCRoute", "BackendTLSPolicy"], f"{GATEWAY_API}/v1"),
    **dict.fromkeys(["Ingress", "IngressClass"], "networking.k8s.io/v1"),
    "ReferenceGrant": f"{GATEWAY_API}/v1beta1",
    "TrafficPolicy": "tidegate.dev/v1alpha1",
    "EndpointSlice": "discovery.k8s.io/v1",
    "Lease": "coordination.k8s.io/v1",
    "Deployment": "apps/v1",
    "ServiceMonitor": "monitoring.coreos.com/v1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
}
GATEWAY_KINDS = [kind for kind, version in API_VERSIONS.items() if version.startswith(GATEWAY_API)]

# The chart's own Gateway.
PARENT = {"namespace": "tidegate", "name": "tidegate"}


def plural(kind: str) -> str:
    name = kind.lower()
    return name[:-1] + "ies" if name.endswith("cy") else name + ("es" if name.endswith("s") else "s")


def make(kind: str, place: str, metadata: Object | None = None, **fields: object) -> Object:
    namespace, _, name = place.rpartition("/")
    names = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": names | (metadata or {}), **fields}


def path_of(item: Object) -> str:
    """That of its collection, if its name is empty."""
    version, metadata = item["apiVersion"], item["metadata"]
    scope = ["namespaces", metadata["namespace"]] if "namespace" in metadata else []
    parts = ["apis" if "/" in version else "api", version, *scope, plural(item["kind"]), metadata["name"]]
    return "/" + "/".join(filter(None, parts))


def schemaless_crd(kind: str) -> Object:
    """Has the real one's names, and neither its defaults nor its validation."""
    group, version = API_VERSIONS[kind].split("/")
    return make(
        "CustomResourceDefinition", f"{plural(kind)}.{group}",
        {"annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}},
        spec={
            "group": group, "names": {"kind": kind, "plural": plural(kind)},
            "scope": "Cluster" if kind == "GatewayClass" else "Namespaced",
            "versions": [{
                "name": version, "served": True, "storage": True, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}],
        })


def service(place: str, address: str | None, **port: str) -> list[Object]:
    """A Service whose port 80 leads to this address, and the slice that a controller would write for it."""
    host, _, number = (address or ":80").rpartition(":")
    return [
        make("Service", place, spec={"ports": [{"name": "web", "port": 80, "targetPort": int(number), **port}]}),
        make(
            "EndpointSlice", f"{place}-1", {"labels": {"kubernetes.io/service-name": place.partition("/")[2]}},
            addressType="IPv4", ports=[{"name": "web", "port": int(number)}],
            endpoints=[{"addresses": [host]}] if host else []),
    ]


def tls_secret(place: str, certificate: Certificate) -> Object:
    files = {"tls.crt": certificate.cert, "tls.key": certificate.key}
    data = {key: base64.b64encode(file.read_bytes()).decode() for key, file in files.items()}
    return make("Secret", place, type="kubernetes.io/tls", data=data)


def listener(name: str = "http", port: int = 80, secret: Object | None = None, **fields: object) -> Object:
    tls = {"protocol": "HTTPS", "tls": {"certificateRefs": [secret]}} if secret else {"protocol": "HTTP"}
    return {"name": name, "port": port, **tls, **fields}


def gateway_with(place: str, *listeners: Object) -> Object:
    return make("Gateway", place, spec={"gatewayClassName": "tidegate", "listeners": listeners})


def rule(prefix: str, backend: str | None, **fields: object) -> Object:
    """`backend` is a Service's name or place."""
    namespace, _, name = (backend or "").rpartition("/")
    reference = {"name": name, "port": 80, **({"namespace": namespace} if namespace else {})}
    matches = [{"path": {"type": "PathPrefix", "value": prefix}}]
    return {"matches": matches, **({"backendRefs": [reference]} if backend else {}), **fields}


def http_route(place: str, *rules: object, parent: Object = PARENT, **spec: object) -> Object:
    return make("HTTPRoute", place, spec=dict(parentRefs=[parent], rules=rules, **spec))


def reference_grant(place: str, from_kind: str, from_namespace: str, to_kind: str) -> Object:
    source = {"group": API_VERSIONS[from_kind].partition("/")[0], "kind": from_kind, "namespace": from_namespace}
    return make("ReferenceGrant", place, spec={"from": [source], "to": [{"group": "", "kind": to_kind}]})


def reference_to(item: Object) -> Object:
    return {"group": item["apiVersion"].rpartition("/")[0], "kind": item["kind"], "name": item["metadata"]["name"]}


def traffic_policy(place: str, target: Object, **spec: object) -> Object:
    return make("TrafficPolicy", place, spec=dict(targetRefs=[reference_to(target)], **spec))


def ingress(place: str, path: str, backend: str, annotations: dict[str, str] | None = None, **spec: object) -> Object:
    """For the host site.test. The annotations are ingress-nginx's, without their prefix."""
    entry = {
        "path": path, "pathType": "ImplementationSpecific",
        "backend": {"service": {"name": backend, "port": {"name": "web"}}}}
    prefixed = {f"nginx.ingress.kubernetes.io/{key}": value for key, value in (annotations or {}).items()}
    rules = [{"host": "site.test", "http": {"paths": [entry]}}]
    usual: Object = {"ingressClassName": "tidegate", "rules": rules}
    return make("Ingress", place, {"annotations": prefixed}, spec=usual | spec)


def conditions(item: Object, listener_name: str | None = None) -> dict[str, str]:
    """Those that speak of its present generation: "True", or else the reason."""
    status = item.get("status", {})
    holders = [status, *status.get("parents", []), *status.get("ancestors", [])]
    if listener_name:
        holders = [each for each in status.get("listeners", []) if each["name"] == listener_name]
    return {
        each["type"]: "True" if each["status"] == "True" else each["reason"]
        for holder in holders for each in holder.get("conditions", [])
        if each.get("observedGeneration") == item["metadata"]["generation"]}

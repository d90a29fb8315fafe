"""Discovery through a real API server, in a network namespace of this process's own."""

import base64
import itertools
import re

import pytest
import yaml

from discovery_fixtures import (
    backends, discovering, served_by, skipping_if_unavailable, wait_for_endpoints, wait_for_source)
from harness import ROOT, run_tool, wait_until
from registries import ApiServer, enter_own_network, pod_address
from wrk_load import assert_none_failed, start_wrk, wait_for_more

PORT = 8080
RBAC = "rbac.authorization.k8s.io"
numbers = itertools.count()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with skipping_if_unavailable():
        enter_own_network()
        with ApiServer(tmp_path_factory.mktemp("cluster")) as server:
            yield server


@pytest.fixture
def namespace(cluster):
    name = f"shop{next(numbers)}"
    cluster.add_namespace(name)
    return name


@pytest.fixture
def pod():
    """Starts a backend at an address of its own, and gives that address."""
    with backends() as start:
        yield lambda: start(pod_address(next(numbers)), PORT).server_address[0]


def at_port(*hosts):
    return {f"{host}:{PORT}" for host in hosts}


def endpoint(host, **conditions):
    return {"addresses": [host], "conditions": conditions}


def following(access, namespace, port="http", **upstream):
    target = {"kubernetes": f"{namespace}/orders", **({"port": port} if port else {})}
    return discovering({"kubernetes": access}, target, **upstream)


def put_service(cluster, namespace, name, **ports):
    listed = [{"name": port, "port": number} for port, number in ports.items()]
    cluster.apply(f"/api/v1/namespaces/{namespace}/services/{name}", "v1", "Service", spec={"ports": listed})


def account_token(cluster, namespace, name):
    """Of a new account that has the manual's Role, and no more."""
    manual = (ROOT / "docs/discovery.md").read_text()
    rules = yaml.safe_load(re.search(r"kind: Role\n.*?(rules:.*?)```", manual, re.S)[1])["rules"]
    account = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}"
    cluster.apply(account, "v1", "ServiceAccount")
    cluster.apply(f"/apis/{RBAC}/v1/namespaces/{namespace}/roles/{name}", f"{RBAC}/v1", "Role", rules=rules)
    cluster.apply(
        f"/apis/{RBAC}/v1/namespaces/{namespace}/rolebindings/{name}", f"{RBAC}/v1", "RoleBinding",
        roleRef={"apiGroup": RBAC, "kind": "Role", "name": name},
        subjects=[{"kind": "ServiceAccount", "name": name, "namespace": namespace}])
    review = {"spec": {
        "user": f"system:serviceaccount:{namespace}:{name}",
        "resourceAttributes": {"namespace": namespace, "resource": "services", "verb": "list"}}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_until(lambda: cluster.call("POST", reviews, review)["status"]["allowed"], "the Role to be in force")
    return cluster.call("POST", f"{account}/token", {"spec": {}})["status"]["token"]


def test_ten_pods_are_replaced_under_load_and_no_request_fails(cluster, namespace, gateway, spawn, tmp_path_factory):
    def start_pod():
        host = pod_address(next(numbers))
        return host, gateway({
            "listeners": [{"address": f"{host}:{PORT}"}], "server": {"workers": 1}, "log": {"access": "off"},
            "routes": [{"name": "all", "respond": {"body": "ok"}}]}, tmp_path_factory.mktemp("pod"))

    pods = dict(start_pod() for _ in range(10))
    cluster.put_slice(namespace, "orders-1", pods, http=PORT)
    running = gateway({**following(cluster.access(), namespace, retries="off"), "log": {"access": "off"}})
    wrk = start_wrk(spawn, running)
    for old in list(pods):
        leaving = pods.pop(old)
        new, process = start_pod()
        cluster.put_slice(namespace, "orders-1", [*pods, old, endpoint(new, ready=False, serving=False)], http=PORT)
        pods[new] = process
        cluster.put_slice(namespace, "orders-1", [*pods, endpoint(old, ready=False, terminating=True)], http=PORT)
        wait_for_endpoints(running, at_port(*pods))
        wait_for_more(running, 500, wrk)
        assert leaving.stop() == 0
    assert_none_failed(wrk)
    assert running.status()["generation"] == 1


def test_conditions_zones_and_repeated_addresses(cluster, namespace, gateway, pod):
    near, far, starting, leaving, stopped = (pod() for _ in range(5))
    others = [
        {**endpoint(starting, ready=False), "zone": "b"}, endpoint(leaving, ready=False, terminating=True),
        endpoint(stopped, ready=False, serving=False, terminating=True)]
    cluster.put_slice(namespace, "orders-1", [endpoint(near, ready=False), *others], http=PORT)
    zoned = [{"addresses": [near], "zone": "a"}, {"addresses": [far], "zone": "b"}]
    cluster.put_slice(namespace, "orders-2", zoned, http=PORT)
    running = gateway({**following(cluster.access(), namespace, port=None), "server": {"zone": "a"}})
    wait_for_endpoints(running, {**dict.fromkeys(at_port(near, far), "available"), f"{starting}:{PORT}": "unhealthy"})
    assert served_by(running) == at_port(near)

    cluster.call("DELETE", f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices/orders-2")
    wait_until(lambda: served_by(running) == at_port(leaving), "the terminating pod to serve")
    cluster.put_slice(namespace, "orders-1", [], http=PORT)
    wait_until(lambda: running.get().reason == "no_healthy_endpoint", "the upstream to be empty")


def test_a_port_is_found_by_its_number_in_the_service(cluster, namespace, gateway, pod):
    host = pod()
    put_service(cluster, namespace, "orders", metrics=9090, web=80)
    cluster.put_slice(namespace, "orders-1", [host], metrics=1, web=PORT)
    running = gateway(following(cluster.access(), namespace, port=80))
    assert served_by(running) == at_port(host)
    for port in (None, "http"):
        running.reload(following(cluster.access(), namespace, port))
        assert running.upstream("app")["discovery"]["error"] == 'set port to one of the Service\'s: "metrics", "web"'
        assert served_by(running) == at_port(host)


def test_many_upstreams_and_a_services_route_share_two_watches(cluster, namespace, gateway, pod, tmp_path):
    hosts = {f"s{number}": pod() for number in range(5)}
    for name, host in hosts.items():
        put_service(cluster, namespace, name, http=80)
        cluster.put_slice(namespace, f"{name}-1", [host], http=PORT)
    put_service(cluster, namespace, "database", sql=5432)
    (tmp_path / "token").write_text(account_token(cluster, namespace, "gateway"))
    config = following(cluster.access(tmp_path / "token"), namespace)
    services = {"from": "kubernetes", "namespace": namespace, "port": "http", "only": ["*"]}
    config["routes"].append({"name": "api", "match": {"prefix": "/api"}, "services": services})
    running = gateway(config)
    assert {name: served_by(running, f"/api/{name}") for name in hosts} == {n: at_port(h) for n, h in hosts.items()}
    assert running.get("/api/database").reason == "no_route"

    def connections():
        sockets = run_tool("ss", "-tnp", "dst", cluster.url.removeprefix("https://")).stdout
        return sockets.count(f"pid={running.process.pid},")

    wait_until(lambda: connections() == 2, "one watch for each kind")
    cluster.call("DELETE", f"/api/v1/namespaces/{namespace}/services/s0")
    wait_until(lambda: running.get("/api/s0").reason == "no_route", "the service to go")


def test_a_restart_of_the_server_and_a_new_token_lose_nothing(cluster, namespace, gateway, pod, tmp_path):
    first, second = pod(), pod()
    cluster.put_slice(namespace, "orders-1", [first], http=PORT)
    token = tmp_path / "token"
    token.write_text(account_token(cluster, namespace, "old") + "\n")
    running = gateway(following(cluster.access(token), namespace))
    assert served_by(running) == at_port(first)
    new_token = account_token(cluster, namespace, "new")
    cluster.call("DELETE", f"/api/v1/namespaces/{namespace}/serviceaccounts/old")

    cluster.stop()
    wait_for_source(running, "failing")
    running.reload()
    cluster.start()
    cluster.put_slice(namespace, "orders-1", [second], http=PORT)
    wait_until(lambda: "status 401" in running.upstream("app")["discovery"]["error"], "the token to be refused")
    assert served_by(running) == at_port(first)

    token.write_text(new_token)
    wait_for_endpoints(running, at_port(second))
    wait_until(lambda: "kubernetes answers again" in running.stderr, "the outage's end in the log")
    assert running.stderr.count("kubernetes fails") == 1


def test_a_pods_own_account_is_found(cluster, namespace, gateway, pod, tmp_path):
    host = pod()
    cluster.put_slice(namespace, "orders-1", [host], http=PORT)
    account = tmp_path / "run/secrets/kubernetes.io/serviceaccount"
    account.mkdir(parents=True)
    (account / "token").write_text(account_token(cluster, namespace, "gateway"))
    (account / "ca.crt").write_bytes(cluster.certificate.cert.read_bytes())
    running = gateway(
        following({}, namespace),
        wrapper=["unshare", "--mount", "sh", "-c", f'mount --bind {tmp_path}/run /var/run && exec "$0" "$@"'],
        env={"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": cluster.url.rpartition(":")[2]})
    assert served_by(running) == at_port(host)


def test_a_kubeconfig_with_a_client_certificate(cluster, namespace, gateway, pod, tmp_path):
    host = pod()
    cluster.put_slice(namespace, "orders-1", [host], http=PORT)
    run_tool(
        "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=me/O=system:masters", "-keyout",
        "me.key", "-out", "me.pem", "-CA", cluster.certificate.cert, "-CAkey", cluster.certificate.key, cwd=tmp_path)
    authority = base64.b64encode(cluster.certificate.cert.read_bytes()).decode()
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "k", "user": "me"}}],
        "clusters": [{"name": "k", "cluster": {"server": cluster.url, "certificate-authority-data": authority}}],
        "users": [{"name": "me", "user": {"client-certificate": "me.pem", "client-key": "me.key"}}]}))
    assert served_by(gateway(following({"kubeconfig": "kubeconfig"}, namespace))) == at_port(host)

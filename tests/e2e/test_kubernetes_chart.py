"""What the Helm chart puts into a real API server."""

import json

import pytest
import yaml

from cluster import CHART
from cluster_objects import GATEWAY_API, make, schemaless_crd
from harness import tidegate, wait_until

pytest_plugins = ["cluster_fixtures"]

EVERYTHING = {
    "namespaces": ["shop", "tidegate"], "gateway": {"create": True}, "ingressClass": {"default": True},
    "admin": {"tokenSecret": "admin"}, "redis": {"bundled": True, "passwordSecret": "redis"},
    "serviceMonitor": {"create": True, "labels": {"release": "prometheus"}},
    "service": {"ports": {"grpc": 9000}, "nodePorts": {"http": 30080}, "externalTrafficPolicy": "Local"},
    "env": [{"name": "ZONE", "value": "a"}], "volumes": [{"name": "keys", "secret": {"secretName": "keys"}}],
    "volumeMounts": [{"name": "keys", "mountPath": "/run/secrets/keys"}], "podLabels": {"team": "edge"},
    "podAnnotations": {"note": "1"}, "nodeSelector": {"pool": "edge"}, "tolerations": [{"operator": "Exists"}],
    "config": {
        "server": {"watch_config": False, "max_connections": 1_000_000},
        "filters": [{"rate_limit": {"limit": 10, "per": "1s", "store": "redis"}}]},
}


def rights(verbs, group, *resources, name=None):
    return {(verb, group, resource, name) for verb in verbs.split() for resource in resources}


WITH_STATUS = ["gateways", "httproutes", "grpcroutes", "backendtlspolicies"]
TENANT_RIGHTS = (
    rights("list watch", "", "services", "configmaps", "secrets") | rights("create", "", "events")
    | rights("list watch", "discovery.k8s.io", "endpointslices")
    | rights("list watch", GATEWAY_API, *WITH_STATUS, "referencegrants")
    | rights("patch", GATEWAY_API, *(f"{each}/status" for each in WITH_STATUS))
    | rights("list watch", "networking.k8s.io", "ingresses") | rights("patch", "networking.k8s.io", "ingresses/status")
    | rights("list watch", "tidegate.dev", "trafficpolicies")
    | rights("patch", "tidegate.dev", "trafficpolicies/status"))
CLUSTER_RIGHTS = (
    rights("list watch", "", "namespaces") | rights("list watch", "networking.k8s.io", "ingressclasses")
    | rights("list watch", GATEWAY_API, "gatewayclasses") | rights("patch", GATEWAY_API, "gatewayclasses/status"))
LEASE_RIGHTS = (
    rights("create", "coordination.k8s.io", "leases")
    | rights("get update", "coordination.k8s.io", "leases", name="tidegate"))


@pytest.fixture(scope="module")
def installed(empty_cluster):
    empty_cluster.put(schemaless_crd("ServiceMonitor"))
    empty_cluster.install_gateway_api()
    return empty_cluster


def wait_for_rights(cluster, namespace, wanted):
    """The API server's own account of what the chart's account may do there, beyond what any account may."""
    def of(account):
        answer = cluster.kubectl(
            "create", "--raw", "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", "--filename", "-",
            "--as", f"system:serviceaccount:tidegate:{account}", input=json.dumps({"spec": {"namespace": namespace}}))
        return {
            (verb, group, resource, name) for rule in json.loads(answer.stdout)["status"]["resourceRules"]
            for verb in rule["verbs"] for group in rule["apiGroups"] for resource in rule["resources"]
            for name in rule.get("resourceNames", [None])}

    anyone = of("nobody")
    wait_until(lambda: of("tidegate") - anyone == wanted, f"exactly these rights in {namespace}")


def pod_of(cluster, name="tidegate"):
    return cluster.get(make("Deployment", f"tidegate/{name}"))["spec"]["template"]


def selects(selector, labels):
    return selector.items() <= labels.items()


def assert_restricted(cluster, template):
    """By the strictest of the Pod Security Standards, which leaves out the root file system."""
    cluster.apply("/api/v1/namespaces/tidegate/serviceaccounts/default", "v1", "ServiceAccount")
    cluster.apply(
        "/api/v1/namespaces/tidegate", "v1", "Namespace",
        metadata={"labels": {"pod-security.kubernetes.io/enforce": "restricted"}})
    pods = "/api/v1/namespaces/tidegate/pods?dryRun=All"
    lax = make("Pod", "tidegate/lax", spec={"containers": [{"name": "lax", "image": "lax"}]})
    wait_until(lambda: b"violates PodSecurity" in cluster.send("POST", pods, lax)[1], "the standard to be enforced")
    cluster.call("POST", pods, make("Pod", "tidegate/pod", template["metadata"], spec=template["spec"]))
    assert all(each["securityContext"]["readOnlyRootFilesystem"] for each in template["spec"]["containers"])


@pytest.fixture(scope="class")
def release(request, installed):
    return installed.install_chart(**request.cls.values)


@pytest.mark.usefixtures("release")
class TestDefaults:
    values = {}

    def test_the_pod_is_unprivileged_and_read_only(self, cluster):
        assert_restricted(cluster, pod_of(cluster))

    def test_the_account_can_do_what_it_needs_and_no_more(self, cluster):
        wait_for_rights(cluster, "shop", CLUSTER_RIGHTS | TENANT_RIGHTS)
        wait_for_rights(cluster, "tidegate", CLUSTER_RIGHTS | TENANT_RIGHTS | LEASE_RIGHTS)

    def test_the_service_the_pod_and_the_config_agree(self, cluster):
        config, pod = cluster.chart_config(), pod_of(cluster)
        [container] = pod["spec"]["containers"]
        ports = {each["name"]: each["containerPort"] for each in container["ports"]}
        service = cluster.get(make("Service", config["kubernetes"]["publish"]["service"]))["spec"]
        assert selects(service["selector"], pod["metadata"]["labels"])
        assert {each["port"]: ports[each["targetPort"]] for each in service["ports"]} == {80: 8080, 443: 8443}
        assert config["kubernetes"]["port_offset"] == 8000

        for probe, path in {"readinessProbe": "/readyz", "livenessProbe": "/healthz"}.items():
            asked = container[probe]["httpGet"]
            assert (f":{ports[asked['port']]}", asked["path"]) == (config["admin"]["address"], path)
        drain = sum(int(config["server"][key].removesuffix("s")) for key in ("drain_delay", "drain_timeout"))
        assert pod["spec"]["terminationGracePeriodSeconds"] > drain

    def test_a_disruption_takes_one_of_two_replicas(self, cluster):
        budget = cluster.call("GET", "/apis/policy/v1/namespaces/tidegate/poddisruptionbudgets/tidegate")["spec"]
        assert selects(budget["selector"]["matchLabels"], pod_of(cluster)["metadata"]["labels"])
        assert budget["maxUnavailable"] == 1
        assert cluster.get(make("Deployment", "tidegate/tidegate"))["spec"]["replicas"] == 2

    def test_the_image_has_the_binarys_version(self, cluster):
        version = tidegate("--version").stdout.split()[-1]
        assert pod_of(cluster)["spec"]["containers"][0]["image"] == f"tidegate:{version}"

    def test_there_are_classes_and_no_gateway(self, cluster, release):
        assert cluster.has(make("GatewayClass", "tidegate")) and cluster.has(make("IngressClass", "tidegate"))
        assert cluster.get(make("Gateway", ""))["items"] == []
        assert "gatewayClassName: tidegate" in release


@pytest.mark.usefixtures("release")
class TestEveryOption:
    values = EVERYTHING

    def test_both_pods_are_unprivileged_and_read_only(self, cluster):
        for name in ("tidegate", "tidegate-redis"):
            assert_restricted(cluster, pod_of(cluster, name))

    def test_the_account_has_no_rights_in_other_namespaces(self, cluster):
        wait_for_rights(cluster, "shop", CLUSTER_RIGHTS | TENANT_RIGHTS)
        wait_for_rights(cluster, "bank", CLUSTER_RIGHTS)

    def test_the_config_is_merged_and_valid_with_the_mounted_secrets(self, cluster, tmp_path):
        config, pod = cluster.chart_config(), pod_of(cluster)["spec"]
        assert config["server"].items() >= {"drain_delay": "5s", **EVERYTHING["config"]["server"]}.items()
        assert config["redis"]["url"] == "redis://tidegate-redis.tidegate.svc:6379"
        volumes = {each["name"]: each for each in pod["volumes"]}
        for mount in pod["containers"][0]["volumeMounts"]:
            for item in volumes[mount["name"]].get("secret", {}).get("items", []):
                file = tmp_path / mount["mountPath"].lstrip("/") / item["path"]
                file.parent.mkdir(parents=True)
                file.write_text("0123456789abcdef0123456789abcdef")
        (tmp_path / "tidegate.yaml").write_text(yaml.safe_dump(config).replace("${file:", f"${{file:{tmp_path}"))
        result = tidegate("check", "--pedantic", "-c", tmp_path / "tidegate.yaml")
        assert result.returncode == 0, result.stderr

    def test_each_service_selects_its_own_pods(self, cluster):
        pods = {name: pod_of(cluster, name)["metadata"]["labels"] for name in ("tidegate", "tidegate-redis")}
        selected = {
            each["metadata"]["name"]: [name for name in pods if selects(each["spec"]["selector"], pods[name])]
            for each in cluster.get(make("Service", "tidegate/"))["items"]}
        assert selected == {
            "tidegate": ["tidegate"], "tidegate-admin": ["tidegate"], "tidegate-redis": ["tidegate-redis"]}

    def test_the_monitor_scrapes_the_admin_port_as_the_job_that_the_alerts_name(self, cluster):
        monitor = cluster.get(make("ServiceMonitor", "tidegate/tidegate"))["spec"]
        [service] = [
            each for each in cluster.get(make("Service", "tidegate/"))["items"]
            if selects(monitor["selector"]["matchLabels"], each["metadata"]["labels"])]
        assert [each["name"] for each in service["spec"]["ports"]] == [monitor["endpoints"][0]["port"]]
        assert service["spec"]["type"] == "ClusterIP"
        assert service["metadata"]["labels"][monitor["jobLabel"]] == "tidegate"


def test_outside_its_namespaces_the_account_reads_only_its_own_service(cluster):
    cluster.install_chart(namespaces=["shop"])
    own_service = rights("list watch", "", "services", name="tidegate")
    wait_for_rights(cluster, "tidegate", CLUSTER_RIGHTS | LEASE_RIGHTS | own_service)


@pytest.mark.parametrize("values, complaint", [
    ({"image": {}}, "set image.repository"),
    ({"replica": 3}, "replica"),
    ({"redis": {"url": "redis://redis:6379", "bundled": True}}, "not both"),
    ({"service": {"ports": {"other": 1901}}}, "admin.port"),
    ({"config": {"kubernetes": {"namespaces": ["shop"]}}}, "namespaces"),
    ({"gateway": {"create": True}, "namespaces": ["shop"]}, "must include tidegate"),
    ({"gateway": {"create": True}, "service": {"ports": {"http": 81}}}, "not among service.ports"),
])
def test_values_that_cannot_work_are_refused(values, complaint, cluster):
    result = cluster.helm(
        "template", CHART, "--api-versions", f"{GATEWAY_API}/v1/GatewayClass", "--values", "-", check=False,
        input=json.dumps({"image": {"repository": "tidegate"}, **values}))
    assert result.returncode != 0 and complaint in result.stderr


def test_the_crd_is_what_the_binary_prints():
    shipped = json.loads((CHART / "crds/trafficpolicies.json").read_text())
    assert shipped == json.loads(tidegate("schema", "--crd").stdout)

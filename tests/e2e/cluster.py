"""A real API server with the Gateway API's CRDs and the chart, for the tests and the benchmark.

The CRDs are schemaless ones, unless TIDEGATE_GATEWAY_API_CRDS names a folder that holds the real ones.
"""

import itertools
import json
import os
import subprocess
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import]

from cluster_objects import GATEWAY_KINDS, Object, make, path_of, schemaless_crd
from harness import ROOT, run_tool, wait_until
from registries import ApiServer, pod_address, program

CHART = ROOT / "charts/tidegate"
REAL_CRDS = os.environ.get("TIDEGATE_GATEWAY_API_CRDS")
# The chart's Gateway, and no wait before a drain.
VALUES = {"gateway": {"create": True}, "drain": {"delaySeconds": 0}}
numbers = itertools.count()


def new_host() -> str:
    return pod_address(next(numbers))


class Cluster(ApiServer):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._helm, self._kubectl = program("helm"), program("kubectl")
        self.account_token = folder / "account-token"
        self._config = ""
        kubeconfig = folder / "kubeconfig"
        kubeconfig.touch(0o600)
        kubeconfig.write_text(json.dumps({
            "current-context": "test", "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "clusters": [
                {"name": "test", "cluster": {"server": self.url, "certificate-authority": str(self.certificate.cert)}}],
            "users": [{"name": "admin", "user": {"token": self.token_file.read_text()}}]}))
        # Both tools keep caches in the home folder.
        self._environment = {"KUBECONFIG": str(kubeconfig), "HOME": str(folder)}

    def offer(self, item: Object) -> tuple[int, bytes]:
        return self.send("PATCH", f"{path_of(item)}?fieldManager=test&force=true", item)

    def put(self, *items: Object) -> Object:
        """Gives the last, to name it in later calls."""
        for item in items:
            status, text = self.offer(item)
            assert status < 300, text
        return items[-1]

    def get(self, item: Object) -> Any:
        return self.call("GET", path_of(item))

    def has(self, item: Object) -> bool:
        return self.send("GET", path_of(item))[0] == 200

    def delete(self, item: Object) -> None:
        status, text = self.send("DELETE", path_of(item))
        assert status < 300 or status == 404, text

    def install_gateway_api(self) -> None:
        if REAL_CRDS:
            self.kubectl("apply", "--server-side", "--filename", REAL_CRDS)
        else:
            self.put(*map(schemaless_crd, GATEWAY_KINDS))
        wait_until(lambda: all(self.has(make(kind, "")) for kind in GATEWAY_KINDS), "the CRDs to be served")

    def kubectl(self, *arguments: str | Path, **options: Any) -> "subprocess.CompletedProcess[str]":
        return run_tool(self._kubectl, *arguments, env=self._environment, **options)

    def helm(self, *arguments: str | Path, **options: Any) -> "subprocess.CompletedProcess[str]":
        return run_tool(self._helm, "--namespace", "tidegate", *arguments, env=self._environment, **options)

    def install_chart(self, *options: str, **values: object) -> str:
        """Or upgrades it. Gives the notes."""
        result = self.helm(
            "upgrade", "--install", "--create-namespace", "tidegate", CHART, "--values", "-", *options,
            input=json.dumps({"image": {"repository": "tidegate"}, **values}))
        account = self.get(make("Deployment", "tidegate/tidegate"))["spec"]["template"]["spec"]["serviceAccountName"]
        answer = self.call("POST", f"/api/v1/namespaces/tidegate/serviceaccounts/{account}/token", {"spec": {}})
        self.account_token.write_text(answer["status"]["token"])
        self._config = self.get(make("ConfigMap", "tidegate/tidegate"))["data"]["tidegate.yaml"]
        return result.stdout

    def chart_config(self) -> Any:
        """What the pod would read, with a way to the API server in place of the pod's own."""
        config = yaml.safe_load(self._config)
        assert config["discovery"]["kubernetes"] == {}
        config["discovery"]["kubernetes"] = self.access(self.account_token)
        return config

"""Running commands in the pod sandbox, from outside the cluster, under the chart's own policies and worker's role."""

import json
import secrets
import subprocess

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.home import Home
from subsched_dagster.sandbox.kubernetes.sandbox import PodSandbox
from tests.rig.cluster.control import CHART, USER
from tests.rig.containers import Box

NAMESPACE = "sandboxes"
ANY_IMAGE = "registry.invalid/subsched@sha256:" + "0" * 64
LEAST_VALUES = ["--set", f"image={ANY_IMAGE},git.name=a,git.email=b,repositories.app.url=https://forge.invalid/app"]


class PodBox(Box):
    def __init__(self, cluster, monkeypatch, **settings):
        self.cluster, self.engine, volume = cluster, cluster.engine, cluster.state / "volumes" / NAMESPACE
        if not (login := cluster.state / f"{NAMESPACE}.kubeconfig").exists():
            cluster.make_namespace(NAMESPACE)
            parts = ["-s", "templates/network-policies.yaml", "-s", "templates/rbac.yaml"]
            objects = cluster.helm("template", "test", CHART, "-n", NAMESPACE, *LEAST_VALUES, *parts)
            cluster.kubectl("-n", NAMESPACE, "apply", "-f", "-", stdin=objects)
            token = cluster.kubectl("-n", NAMESPACE, "create", "token", "test-worker", "--duration", "24h").strip()
            login.write_text((cluster.state / "kubeconfig").read_text().replace("made-up", token))
        told = {"namespace": NAMESPACE, "release": "test", "claim": "shared", "volume": str(volume), "user": USER}
        told |= {"image": ANY_IMAGE, "service_account": "test-worker", "secret": "none"}
        monkeypatch.setenv("SUBSCHED_CLUSTER", json.dumps(told))
        monkeypatch.setenv("KUBECONFIG", str(login))
        self.workspace = volume / secrets.token_hex(4) / "1"
        self.workspace.mkdir(parents=True)
        self.home = Home.named()
        images = {
            "image": cluster.pushed(self.engine.image, "subsched-sandbox"),
            "proxy_image": cluster.pushed(self.engine.proxy_image, "subsched-proxy"),
        }
        self.sandbox = PodSandbox(Isolation(**{"backend": "kubernetes", "memory": "1g", **images, **settings}))
        cluster.stack.callback(cluster.kubectl, "-n", NAMESPACE, "delete", "pods", "--all", "--force")

    def run(self, script, **command):
        subprocess.run(["chown", "-hR", f"{USER}:{USER}", self.workspace.parent], check=True)
        return super().run(script, **command)

    def pods(self, selector=""):
        return self.cluster.find(NAMESPACE, "pods", selector)

    def leftovers(self):
        return [pod["metadata"]["name"] for pod in self.pods()]

    def described(self):
        return json.dumps([self.pods(), self.cluster.find(NAMESPACE, "events")])

    def image_of(self, name):
        return self.cluster.pushed(self.engine.client.images.get(name).id, name.partition(":")[0])

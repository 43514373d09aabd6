"""The test cluster, as its administrator has it."""

import json
import os
import ssl
import subprocess
from base64 import b64encode
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

from subsched_dagster.sandbox.building import Builder
from tests.rig.cluster.policies import Enforcer
from tests.rig.https import Hello
from tests.rig.site import until

ROOT = Path(__file__).parents[3]
CHART = ROOT / "examples/kubernetes"
PROGRAMS = Path("/opt/subsched-test-cluster/bin")
API, REGISTRY = "198.51.100.1", "203.0.113.10:5000"
USER = 65532


def run(*argv, stdin=None, code=0):
    done = subprocess.run([*map(str, argv)], input=stdin, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr if code else done.stdout


class Control:
    def __init__(self, state, engine, stack):
        self.state, self.engine, self.stack = state, engine, stack
        self._kubectl = [PROGRAMS / "kubectl", "--kubeconfig", state / "kubeconfig", "--cache-dir", state / "cache"]
        self.enforcer = Enforcer(self._kubectl, [f"/run/netns/{state.name}-{node}" for node in (1, 2)])
        self.enforcer.start()
        stack.callback(self.enforcer.stop)

    def kubectl(self, *args, **options):
        return run(*self._kubectl, *args, **options)

    def helm(self, *args, **options):
        folders = [f"HELM_{kind}_HOME={self.state}/helm" for kind in ("CACHE", "CONFIG", "DATA")]
        return run("env", *folders, PROGRAMS / "helm", "--kubeconfig", self.state / "kubeconfig", *args, **options)

    def node(self, action, number):
        """`action` is kill, start, cut or mend."""
        run("env", f"SUBSCHED_TEST_CLUSTER={self.state}", ROOT / ".ci/cluster", action, number)

    def find(self, namespace, kind, selector=""):
        return json.loads(self.kubectl("-n", namespace, "get", kind, "-l", selector, "-o", "json"))["items"]

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    @contextmanager
    def having(self, *objects):
        self.apply(*objects)
        try:
            yield
        finally:
            self.kubectl("delete", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    @contextmanager
    def mutating(self, namespace, patch):
        """Have a webhook apply a JSON patch to each new pod of the namespace."""

        class Webhook(Hello):
            def do_POST(self):
                review = json.loads(self.rfile.read(int(self.headers["content-length"])))
                response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
                response["patch"] = b64encode(json.dumps(patch).encode()).decode()
                self.send_response(200)
                self.send_header("content-type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(review | {"response": response}).encode())

        server = ThreadingHTTPServer((API, 0), Webhook)
        context, files = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.state / "pki/apiserver"
        context.load_cert_chain(files.with_suffix(".crt"), files.with_suffix(".key"))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        self.engine.run_server(server)
        authority = b64encode(files.with_suffix(".crt").read_bytes()).decode()
        hook = {
            "name": "pods.test.invalid",
            "clientConfig": {"url": f"https://{API}:{server.server_port}/", "caBundle": authority},
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        with self.having(kind | {"metadata": {"name": "test"}, "webhooks": [hook]}):
            yield

    def pushed(self, image, name):
        """Return an image of the test engine's by its digest in the cluster's registry."""
        if not (note := self.state / f"{name}-{image[-12:]}").exists():
            note.write_text(Builder(self.engine.client, print).push(image, f"{REGISTRY}/{name}"))
        return note.read_text()

    def make_namespace(self, name):
        """Make a namespace that enforces `restricted`, with a claim `shared`. Return the folder that both nodes see."""
        (folder := self.state / "volumes" / name).mkdir(parents=True)
        os.chown(folder, USER, USER)
        size, common = {"storage": "1Gi"}, {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
        volume = {"capacity": size, "hostPath": {"path": str(folder)}, **common}
        claim = {"resources": {"requests": size}, "volumeName": name, **common}
        self.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": restricted}},
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume},
            {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "metadata": {"name": "shared", "namespace": name},
                "spec": claim,
            },
        )
        until(lambda: self.find(name, "serviceaccounts") and self.find(name, "pvc")[0]["status"]["phase"] == "Bound")
        return folder

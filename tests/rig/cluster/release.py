"""The shipped chart, installed and driven as docs/kubernetes.md says."""

import base64
import json
import re
import secrets
import sys
from contextlib import suppress

import httpx

from subsched_dagster.config.settings_file import update_section
from subsched_dagster.store.errors import StoreError
from subsched_dagster.store.postgres import Postgres as Database
from tests.rig.cluster.control import CHART, REGISTRY
from tests.rig.postgres import Postgres
from tests.rig.site import CLAUDE_TOKEN, until


class Release:
    def __init__(self, cluster, site, **isolation):
        """`site` is the operator's own checkout, of a repository on Gitea. Its settings go to the chart.

        The nodes have two cores each, so a sandbox gets less than by default.
        """
        self.cluster, self.site, self.namespace = cluster, site, f"release-{secrets.token_hex(3)}"
        self.database_url = cluster.stack.enter_context(Postgres(cluster.engine.address)).new_database()
        self.setup_output = site.cli("isolation", "setup", "--push-to", REGISTRY).out
        self.image = re.search(r"image: (\S+)\n$", self.setup_output)[1]
        update_section(site.root / "subsched.yaml", "isolation", {"cpus": 1, "memory": "2g", **isolation})
        self.volume = cluster.make_namespace(self.namespace)
        cluster.stack.callback(self._remove)
        variables = {"SUBSCHED_DATABASE_URL": self.database_url, "GITEA_TOKEN": site.forge.token}
        data = {name: base64.b64encode(value.encode()).decode() for name, value in variables.items()}
        metadata = {"name": "subsched", "namespace": self.namespace}
        cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
        repository = {"url": f"{site.forge.server.url}/{site.forge.repo}.git", "token": "GITEA_TOKEN"}
        self.values = {"image": self.image, "repositories": {"app": repository}, "volume": {"existingClaim": "shared"}}
        self.values |= {"git": {"name": "Operator", "email": "operator@example.invalid"}}

    def install(self):
        settings = f"repositories.app.settings={self.site.root / 'subsched.yaml'}"
        options = ["-n", self.namespace, "-f", "-", "--set-file", settings, "--wait", "--timeout", "10m"]
        return self.cluster.helm("upgrade", "--install", "subsched", CHART, *options, stdin=json.dumps(self.values))

    def kubectl(self, *args, **options):
        return self.cluster.kubectl("-n", self.namespace, *args, **options)

    def subsched(self, *args, **options):
        return self.kubectl(
            "exec", "-i", "deploy/subsched", "--", "subsched", "--repository", "app", *args, **{"stdin": "", **options}
        )

    def log_in(self):
        self.subsched("login", "claude", "--stdin", stdin=CLAUDE_TOKEN)

    def pods(self, role=None):
        return self.cluster.find(self.namespace, "pods", f"subsched.role={role}" if role else "")

    def sandboxes(self, key):
        """The running pods of a task that have a proxy, as an agent's has."""
        return [
            pod
            for pod in self.pods("sandbox")
            if pod["metadata"]["annotations"]["subsched.owner"] == f"app/{key}" and pod["status"]["phase"] == "Running"
        ]

    def workspace(self, key):
        return self.volume / f"state/projects/app/workspaces/{key}/1"

    def read(self):
        """Open the store, which is quicker than a command in the pod."""
        return Database(self.database_url).transaction(writing=False)

    def task(self, key):
        with self.read() as ledger:
            return ledger.find_task("app", str(key))

    def events(self, kind=None):
        with self.read() as ledger:
            return ledger.events("app", kind=kind)

    def browser(self):
        """Return a client of the UI that has not signed in."""
        address = self.pods("daemon")[0]["status"]["podIP"]
        options = {"headers": {"Host": "localhost:3000"}, "trust_env": False, "timeout": 60, "follow_redirects": True}
        return self.cluster.stack.enter_context(httpx.Client(base_url=f"http://{address}:3000", **options))

    def leftovers(self):
        found = self.cluster.find(self.namespace, "pods,jobs", "subsched.release")
        return [each["metadata"]["name"] for each in found] + [
            str(old) for old in self.volume.glob("state/projects/*/fenced/*")
        ]

    def _remove(self):
        print(self.kubectl("get", "pods,jobs"), file=sys.stderr)
        with suppress(StoreError):  # the chart has not made it
            for event in self.events():
                print(f"{event.at:%X} {event.key or ''} {event.kind}: {event.message[:300]}", file=sys.stderr)
        for log in self.cluster.state.glob("node*/root/var/lib/kubelet/pods/*/volumes/*empty-dir/daemon/daemon.log"):
            print(log.read_text()[-5000:], file=sys.stderr)
        self.kubectl("delete", "deployments,jobs", "--all")
        self.kubectl("delete", "pods", "--all", "--grace-period", "1", "--wait=false")
        until(lambda: not self.pods())
        self.cluster.kubectl("delete", "namespace", self.namespace, "--wait=false")

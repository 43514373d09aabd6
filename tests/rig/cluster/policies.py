"""Stands in for a network plugin: turns the cluster's NetworkPolicies into nftables rules on each node.

Like a real one it learns of a pod a moment after that has started, and drops packets without a word. It knows pod
selectors, address blocks and numbered ports.
"""

import json
import subprocess
import threading
from contextlib import ExitStack

from subsched_dagster.sandbox.kubernetes.policies import selects

_TABLE = """table inet policies {{}}
delete table inet policies
table inet policies {{
    chain Egress {{\n{Egress}\n}}
    chain Ingress {{\n{Ingress}\n}}
    chain routed {{
        type filter hook forward priority 0; ct state established,related accept; jump Egress; jump Ingress
    }}
    chain to_the_node {{ type filter hook input priority 0; ct state established,related accept; jump Egress; }}
}}
"""
_SIDES = {"Egress": ("saddr", "daddr", "to"), "Ingress": ("daddr", "saddr", "from")}
_WATCHED = {"pods": "/api/v1/pods", "policies": "/apis/networking.k8s.io/v1/networkpolicies"}


class Enforcer:
    def __init__(self, kubectl, namespaces):
        """`namespaces` are the paths of the nodes' network namespaces."""
        self._kubectl, self._namespaces = kubectl, namespaces
        self._known, self._applied = {kind: {} for kind in _WATCHED}, None
        self._lock, self._watches = threading.Lock(), ExitStack()

    def start(self):
        for kind, path in _WATCHED.items():
            over = threading.Event()
            (
                thread := threading.Thread(target=self._watch, args=(kind, path, over, running := []), daemon=True)
            ).start()
            self._watches.callback(thread.join)
            self._watches.callback(lambda over=over, running=running: (over.set(), [each.kill() for each in running]))

    def stop(self):
        """Enforce nothing from now on."""
        self._watches.close()
        self._apply(_TABLE.format(Egress="", Ingress=""))

    def _watch(self, kind, path, over, running):
        while not over.is_set():  # the server ends a watch after half an hour
            with subprocess.Popen(
                [*self._kubectl, "get", "--raw", f"{path}?watch=1&resourceVersion=0"], stdout=subprocess.PIPE
            ) as watch:
                running.append(watch)
                for event in map(
                    json.loads, () if over.is_set() else (line for line in watch.stdout if line.endswith(b"\n"))
                ):
                    self._note(kind, event)
                watch.kill()

    def _note(self, kind, event):
        with self._lock:
            found, known = event["object"], self._known[kind]
            known[found["metadata"]["uid"]] = found
            if event["type"] == "DELETED":
                del known[found["metadata"]["uid"]]
            self._apply(_TABLE.format(**{direction: "\n".join(self._rules(direction)) for direction in _SIDES}))

    def _apply(self, table):
        if table != self._applied:
            for namespace in self._namespaces:
                subprocess.run(
                    ["nsenter", f"--net={namespace}", "/usr/sbin/nft", "-f", "-"], input=table.encode(), check=True
                )
            self._applied = table

    def _addresses(self, policy, selector):
        return [
            pod["status"]["podIP"]
            for pod in self._known["pods"].values()
            if pod["metadata"]["namespace"] == policy["metadata"]["namespace"]
            and selects(selector, pod["metadata"].get("labels", {}))
            and pod["status"].get("podIP")
            and pod["status"]["phase"] in ("Pending", "Running")
        ]

    def _rules(self, direction):
        own, other, key = _SIDES[direction]
        closed = set()
        for policy in (each for each in self._known["policies"].values() if direction in each["spec"]["policyTypes"]):
            closed |= set(addresses := self._addresses(policy, policy["spec"]["podSelector"]))
            for rule in policy["spec"].get(direction.lower(), ()):
                peers = [address for peer in rule.get(key, ()) for address in self._peers(policy, peer)]
                ports = [f"{each['protocol'].lower()} dport {each['port']}" for each in rule.get("ports", ())] or [""]
                for peer in peers if rule.get(key) else ["0.0.0.0/0"]:
                    yield from (
                        f"ip {own} {each} ip {other} {peer} {port} return" for each in addresses for port in ports
                    )
        yield from (f"ip {own} {address} drop" for address in sorted(closed))

    def _peers(self, policy, peer):
        return [peer["ipBlock"]["cidr"]] if "ipBlock" in peer else self._addresses(policy, peer["podSelector"])

"""Talks to the API server in plain JSON, and reports its failures in plain words."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal

from kubernetes import client, config
from urllib3.exceptions import HTTPError
from websocket import WebSocketException

from subsched_dagster.errors import Outage
from subsched_dagster.sandbox.kubernetes.cluster import CLUSTER, Cluster, Json
from subsched_dagster.text import one_line

Kind = Literal["pod", "job", "network_policy"]
Labels = Mapping[str, str]
REQUEST_SECONDS = 20
_GROUPS = {"pod": client.CoreV1Api, "job": client.BatchV1Api, "network_policy": client.NetworkingV1Api}


@contextmanager
def outages() -> Iterator[None]:
    """Turn whatever goes wrong with the API server into an `Outage`."""
    try:
        yield
    except client.ApiException as error:
        if not error.status:  # an `exec` has failed, and its reason has the whole reply, of which the body is last
            said = one_line(error.reason.rpartition(" -+-+- ")[2], 300)
            raise Outage(CLUSTER, f"Kubernetes cannot connect to a pod ({said}).") from error
        try:
            said = json.loads(error.body)["message"]
        except (TypeError, ValueError, KeyError):
            said = error.reason
        raise Outage(CLUSTER, f"Kubernetes refused a request: {one_line(str(said), 600)}") from error
    except (HTTPError, WebSocketException, OSError, config.ConfigException) as error:
        raise Outage(CLUSTER, f"Kubernetes does not answer ({one_line(str(error), 300)}).") from error


@cache
def _shared_client(kubeconfig: str | None) -> Any:
    settings = client.Configuration()
    if kubeconfig:
        config.load_kube_config(kubeconfig, client_configuration=settings)
    else:
        config.load_incluster_config(client_configuration=settings)
    settings.proxy, settings.retries = None, 1  # HTTPS_PROXY is for the forge
    return client.ApiClient(settings)


class Api:
    """The objects of one installation's namespace."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        with outages():
            self.client = _shared_client(os.environ.get("KUBECONFIG"))

    def version(self) -> str:
        with outages():
            return str(client.VersionApi(self.client).get_code(_request_timeout=REQUEST_SECONDS).git_version)

    def create(self, kind: Kind, body: Json, *, dry: bool = False) -> Json:
        """Return the object as it was admitted, or with `dry` as it would be."""
        with outages():
            return self._call("create", kind, body=body, **({"dry_run": "All"} if dry else {}))

    def read(self, kind: Kind, name: str) -> Json | None:
        return self._unless_gone("read", kind, name=name)

    def find(self, kind: Kind, labels: Labels) -> list[Json]:
        with outages():
            selector = ",".join(f"{key}={value}" for key, value in labels.items())
            return list(self._call("list", kind, label_selector=selector)["items"])

    def delete(self, kind: Kind, name: str, *, at_once: bool = False) -> None:
        """Ask for an object's end. With `at_once` it is forgotten, though a node may still be running it."""
        options = {"propagationPolicy": "Background"} | ({"gracePeriodSeconds": 0} if at_once else {})
        self._unless_gone("delete", kind, name=name, body=options)

    def _unless_gone(self, verb: str, kind: Kind, **arguments: Any) -> Json | None:
        with outages():
            try:
                return self._call(verb, kind, **arguments)
            except client.ApiException as error:
                if error.status != 404:
                    raise
        return None

    def _call(self, verb: str, kind: Kind, **arguments: Any) -> Json:
        method = getattr(_GROUPS[kind](self.client), f"{verb}_namespaced_{kind}")
        reply = method(
            namespace=self.cluster.namespace, _preload_content=False, _request_timeout=REQUEST_SECONDS, **arguments
        )
        return dict(json.loads(reply.data))

"""The operator's logins to image registries. The SDK gives up a build or a pull if any credential helper fails."""

import json
import warnings
from pathlib import Path
from typing import Any

import docker
from docker import auth, credentials
from docker.errors import DockerException

from subsched_dagster.sandbox.address import settings_folder
from subsched_dagster.text import one_line

_COMPLAINTS = (DockerException, credentials.StoreError)
# A helper may also print something that is not the JSON that the SDK expects.
_FAILURES = (*_COMPLAINTS, ValueError, LookupError, TypeError, AttributeError)


class Logins(auth.AuthConfig):
    """Goes on without the login of a helper that fails, and remembers why in case the registry then wants one."""

    def __init__(self) -> None:
        super().__init__(auth.load_config())
        self._failures: dict[str, str] = {}
        self._broken: set[str | None] = set()

    def lend_to(self, client: docker.DockerClient) -> None:
        # A build takes its logins from nowhere else.
        client.api._auth_configs = self  # type: ignore[attr-defined]

    def resolve_authconfig(self, registry: str | None = None) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):
                return super().resolve_authconfig(registry)
        except _FAILURES as error:
            self._failed(self.get_credential_store(registry), registry or auth.INDEX_NAME, error)
            return None

    def get_all_credentials(self) -> dict[str, Any]:
        registries = [*self.auths, *self.cred_helpers, *self._listed()]
        found = {registry: self.resolve_authconfig(registry) for registry in dict.fromkeys(registries)}
        return {
            name: login
            for registry, login in found.items()
            if login
            for name in (registry, auth.convert_to_hostname(registry))
        }

    def for_program(self, scratch: Path) -> dict[str, str]:
        """Return the variables with which the `docker` program asks no failing helper. `scratch` must be private."""
        self.get_all_credentials()
        own = settings_folder().absolute()
        if not self._broken or not (own / "config.json").exists():
            return {}
        settings = json.loads((own / "config.json").read_bytes())
        settings["credsStore"] = "" if self.creds_store in self._broken else self.creds_store
        settings["credHelpers"] = {host: name for host, name in self.cred_helpers.items() if name not in self._broken}
        scratch.mkdir()
        (scratch / "config.json").write_text(json.dumps(settings))
        for entry in own.iterdir():  # its contexts and plugins
            if entry.name != "config.json":
                (scratch / entry.name).symlink_to(entry)
        return {"DOCKER_CONFIG": str(scratch)}

    def explain(self, trouble: str) -> str:
        """Return a sentence about each helper that failed for a registry which `trouble` names."""
        return "".join(f"\n{failure}" for registry, failure in self._failures.items() if _names(trouble, registry))

    def _listed(self) -> list[str]:
        if not self.creds_store:
            return []
        try:
            with warnings.catch_warnings(action="ignore"):
                return list(credentials.Store(self.creds_store).list())  # type: ignore[no-untyped-call]
        except _FAILURES as error:
            self._failed(self.creds_store, "", error)
            return []

    def _failed(self, helper: str | None, registry: str, error: Exception) -> None:
        # Only a helper's own complaint is shown, as its malformed answer may hold a password.
        why = (error.__cause__ or error) if isinstance(error, _COMPLAINTS) else "its answer is not a login"
        self._broken.add(helper)
        host = auth.resolve_index_name(registry)
        self._failures[host] = (
            f"docker-credential-{helper} gave no login{f' for {host}' if host else ''} ({one_line(str(why), 200)}). "
            "If the image needs one, log in again, or take that helper out of Docker's config.json."
        )


def _names(trouble: str, registry: str) -> bool:
    """Return whether an engine's error may be about this registry. It leaves out the default registry's name."""
    return (bool(registry) and registry in trouble) or (
        registry in ("", auth.INDEX_NAME) and any(sign in trouble for sign in ("denied", "authoriz", "auth cred"))
    )

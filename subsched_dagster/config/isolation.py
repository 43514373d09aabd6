"""The `isolation` section of `subsched.yaml`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from subsched_dagster.config.fields import AbsolutePath, Positive, Section, matching

PinnedImage = Annotated[
    str, matching(r"([^\s@]+@)?sha256:[0-9a-f]{64}", "an image pinned as name@sha256:DIGEST, or its id, sha256:ID")
]
Size = Annotated[str, AfterValidator(str.lower), matching(r"[1-9]\d*[kmg]", "a size, such as 512m or 8g")]


class AuthFolders(Section):
    claude: AbsolutePath | None = None
    """Holds `oauth-token`, the output of `claude setup-token`."""


class Isolation(Section):
    backend: Literal["disabled", "host", "container"] = "disabled"
    """Where commands run. `disabled` runs nothing."""
    runtime: Literal["docker"] = "docker"
    """The container engine."""
    image: PinnedImage | None = None
    """The sandbox image."""
    proxy_image: PinnedImage | None = None
    """The Squid image."""
    auth: AuthFolders = AuthFolders()
    """Each provider's dedicated credential folder."""
    cpus: Annotated[float, Field(ge=0.01, allow_inf_nan=False)] = 4
    """Cores a sandbox may use, capped at what the engine has."""
    memory: Size = "8g"
    """Memory a sandbox may use."""
    pids_limit: Positive = 512
    """Processes a sandbox may have."""
    tmpfs_size: Size = "1g"
    """Size of a sandbox's HOME, and of its /tmp."""

    @model_validator(mode="after")
    def _keys_fit_the_backend(self) -> Self:
        if self.backend == "container":
            if missing := [key for key in ("image", "proxy_image") if getattr(self, key) is None]:
                raise ValueError(f"backend: container also needs {' and '.join(missing)}")
        elif unused := sorted(self.model_fields_set - {"backend", "runtime"}):
            raise ValueError(f"{', '.join(unused)} would be ignored; set backend: container, or remove them")
        return self

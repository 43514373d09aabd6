"""Builds a Dockerfile that needs BuildKit, with the `docker` program, as the SDK cannot hold a BuildKit session."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from subsched_dagster.errors import SubschedError
from subsched_dagster.sandbox import address
from subsched_dagster.sandbox.logins import Logins
from subsched_dagster.sandbox.output import Tail
from subsched_dagster.text import one_line

_ONLY_BUILDKIT = re.compile(
    r"""^[ \t]*(?:
        RUN[ \t]+--
      | (?:COPY|ADD)[ \t]+(?:--\S+[ \t]+)*--(?!from=|chown=)
      | (?:RUN|COPY|ADD)[ \t](?:.*[ \t])?\d?<<-?["']?[a-z_]
      | (?:FROM|ARG)[ \t].*\b(?-i:(?:BUILD|TARGET)(?:PLATFORM|OS|ARCH|VARIANT))\b(?!=)
    )""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_STEP = re.compile(r"#\d+ (\[[^]]*\d+/\d+\] .*)")
_CURES = {
    "buildx component": "Install Docker's buildx plugin.",
    "unknown instruction": "If that line is in a heredoc, use Docker 23, or begin with: # syntax=docker/dockerfile:1",
}


def is_needed(dockerfile: str) -> bool:
    """Return whether a Dockerfile has flags, heredocs or platform arguments that the engine's older builder lacks."""
    without_comments = re.sub(r"(?m)^[ \t]*#.*\n", "", dockerfile)
    return bool(_ONLY_BUILDKIT.search(re.sub(r"\\[ \t]*\n", " ", without_comments)))


def build(root: Path, dockerfile: Path, network: str | None, logins: Logins, say: Callable[[str], None]) -> str:
    """Build with `root` as the context, and return the image's id."""
    if not (program := shutil.which("docker")):
        raise SubschedError(f"{dockerfile} needs BuildKit; install the docker program and its buildx plugin")
    chosen, output = address.choose(), Tail(2000)
    # Another builder than the engine's own would keep the image to itself.
    env = {name: value for name, value in os.environ.items() if name != "BUILDX_BUILDER"} | {"DOCKER_BUILDKIT": "1"}
    env |= {"DOCKER_CONTEXT": chosen.context} if chosen.context else {"DOCKER_HOST": chosen.url}
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "id")
        env |= logins.for_program(Path(folder, "settings"))
        argv = [program, "build", "--progress=plain", f"--iidfile={result}", f"--file={dockerfile}"]
        argv += [*([f"--network={network}"] if network else []), str(root)]
        with subprocess.Popen(
            argv, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            for line in process.stdout or ():
                output.feed(line)
                if step := _STEP.match(line.decode(errors="replace")):
                    say(f"  base: {one_line(step[1], 90)}")
        if process.returncode or not result.exists():
            cures = "".join(f"\n{cure}" for sign, cure in _CURES.items() if sign in str(output))
            cures += logins.explain(str(output))
            raise SubschedError(f"the base image did not build with BuildKit, which it needs:\n{output}{cures}")
        return result.read_text().strip()

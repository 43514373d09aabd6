"""Runs git on the host."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from subsched_dagster.errors import SubschedError, full_disk
from subsched_dagster.text import one_line

FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
TIMEOUT_SECONDS = 1800
LARGE_FILE_BYTES = 8 << 20
"""git streams a larger file and diffs it as a binary one, instead of holding it in memory."""
_BLOCK_BYTES = 1 << 20
_KEPT = ("GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GIT_EXEC_PATH")
_OPERATORS = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_CONFIG = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.bigFileThreshold": str(LARGE_FILE_BYTES),
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.lowSpeedLimit": "1000",
    "http.lowSpeedTime": "60",
}


class GitError(SubschedError):
    pass


@dataclass(frozen=True)
class Git:
    """Runs git in one directory, with hooks off. Calling it returns the output, or raises `GitError`."""

    directory: Path
    config: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Extra git settings. They may hold a token, so they go in the environment, where no process list shows them."""
    as_operator: bool = False
    """Whether the operator's own git config applies. Set it only to read their checkout."""

    def __call__(self, *args: str | Path, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        result = self.attempt(*args, stdin=stdin, env=env)
        if result.returncode:
            # Some of git's messages, such as for a config file, do not name a full disk.
            said = full_disk(self.directory) or one_line(result.stderr or result.stdout, 800)
            raise GitError(f"git {args[0]} failed: {said}")
        return result.stdout.removesuffix("\n")

    def attempt(
        self, *args: str | Path, stdin: str = "", env: Mapping[str, str] | None = None
    ) -> "subprocess.CompletedProcess[str]":
        """Run git and return its result, whatever its exit status."""
        try:
            done = subprocess.run(
                ["git", "-C", self.directory, *args],
                input=stdin.encode(errors="surrogateescape"),
                env=self._environment() | dict(env or {}),
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
            )
        except FileNotFoundError:
            raise GitError("git is not installed; subsched needs git 2.39 or newer") from None
        except subprocess.TimeoutExpired:
            raise GitError(f"git {args[0]} timed out") from None
        # Not text mode, which would turn a carriage return in a file name into a line feed.
        out, err = (stream.decode(errors="surrogateescape") for stream in (done.stdout, done.stderr))
        return subprocess.CompletedProcess(done.args, done.returncode, out, err)

    def stream(self, *args: str) -> Iterator[str]:
        """Yield output of any length in blocks. Each ends with a line, unless the line is longer than a large file."""
        argv = ["git", "-C", str(self.directory), *args]
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(argv, env=self._environment(), stdout=subprocess.PIPE, stderr=errors) as process,
        ):
            assert process.stdout
            while block := process.stdout.read(_BLOCK_BYTES):
                yield (block + process.stdout.readline(LARGE_FILE_BYTES)).decode(errors="surrogateescape")
            if process.wait():
                errors.seek(0)
                raise GitError(f"git {args[0]} failed: {one_line(errors.read(4000).decode(errors='replace'), 800)}")

    def resolve(self, name: str) -> str | None:
        """Return the id of the commit that a name stands for, or None if there is none."""
        return self.attempt("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").stdout.strip() or None

    def _environment(self) -> dict[str, str]:
        kept = (*_KEPT, *(_OPERATORS if self.as_operator else ()))
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name in kept}
        env |= {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
        env["GIT_LFS_SKIP_SMUDGE"] = "1"  # or a checkout would download from wherever its own .lfsconfig says
        if not self.as_operator:
            env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ASKPASS": "true"}
        config = _CONFIG | dict(self.config)
        for index, (key, value) in enumerate(config.items()):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return env | {"GIT_CONFIG_COUNT": str(len(config))}

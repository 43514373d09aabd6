"""The real bare repository behind the double."""

import json
import os
import re
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from .messages import Reply


def _data(text):
    """Return the text as `git fast-import` reads it."""
    return f"data {len(text.encode())}\n{text}\n"


class Repository:
    def __init__(self, root, default_branch, files):
        root.mkdir(parents=True, exist_ok=True)
        self.root = root.resolve()
        self.path = self.root / "origin.git"
        self.default_branch = default_branch
        # Built from nothing, so that neither the machine's config nor a test's GIT_* variables reach git.
        self._env = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_AUTHOR_NAME": "maintainer",
            "GIT_AUTHOR_EMAIL": "maintainer@example.com",
            "GIT_COMMITTER_NAME": "maintainer",
            "GIT_COMMITTER_EMAIL": "maintainer@example.com",
        }
        self.git("init", "--bare", "--template=", "-b", default_branch, str(self.path), cwd=self.root)
        with (self.path / "config").open("a") as config:  # a background gc would outlive the test
            config.write("[receive]\nautogc = false\n[core]\nfsync = none\n")
        # Both are asked of commits, which never change, for every reply that shows a pull request.
        self.changes, self.mergeable = cache(self._changes), cache(self._mergeable)
        self.commit(default_branch, files, "Initial commit")

    def git(self, *args, cwd=None, stdin=b"", env=None):
        command = ["git", "-c", "maintenance.auto=false", *args]
        done = subprocess.run(
            command, cwd=cwd or self.path, env=self._env | (env or {}), input=stdin, capture_output=True
        )
        if done.returncode:
            output = (done.stdout + done.stderr).decode(errors="replace")
            raise RuntimeError(f"git {' '.join(args)} failed:\n{output}")
        return done.stdout

    def _text(self, *args, **options):
        return self.git(*args, **options).decode(errors="replace")

    def tips(self):
        """Return each branch's commit. Nothing packs these refs, so each is a file that can be read without git."""
        heads, tips = self.path / "refs/heads", {}
        for folder, _, names in os.walk(heads):
            for file in (Path(folder, name) for name in names if not name.endswith(".lock")):
                with suppress(FileNotFoundError):  # deleted meanwhile
                    tips[file.relative_to(heads).as_posix()] = file.read_text().strip()
        return tips

    def read(self, branch, path):
        try:
            return self._text("cat-file", "blob", f"refs/heads/{branch}:{path}")
        except RuntimeError:
            return None

    def messages(self, revisions):
        log = self._text("log", "-z", "--date-order", "--format=%B", revisions, "--")
        return [message.rstrip("\n") for message in log.split("\0")[:-1]]

    def _changes(self, base, head):
        rows = [line.split("\t") for line in self._text("diff", "--numstat", f"{base}...{head}", "--").splitlines()]
        return {
            "commits": len(self.messages(f"{base}..{head}")),
            "additions": sum(int(row[0]) for row in rows if row[0] != "-"),
            "deletions": sum(int(row[1]) for row in rows if row[1] != "-"),
            "changed_files": len(rows),
        }

    def changed_files(self, base, head):
        return self._text("diff", "--name-only", "-z", f"{base}...{head}", "--").split("\0")[:-1]

    def resolve(self, ref):
        """The commit that a branch name or a sha stands for, if any."""
        if tip := self.tips().get(ref.removeprefix("refs/").removeprefix("heads/")):
            return tip
        if not re.fullmatch(r"[0-9a-f]{7,40}", ref):
            return None
        try:
            return self._text("rev-parse", "--verify", f"{ref}^{{commit}}").strip()
        except RuntimeError:
            return None

    def _mergeable(self, base, head):
        try:
            self.git("merge-tree", "--write-tree", base, head)
        except RuntimeError as error:
            if "CONFLICT" in str(error) or not self.related(base, head):
                return False
            raise
        return True

    def related(self, base, head):
        try:
            self.git("merge-base", base, head)
        except RuntimeError:
            return False
        return True

    def commit(self, branch, files, message):
        """Add a commit to the branch, which starts at the default one if it is new. A file of None is removed."""
        tips = self.tips()
        script = f"commit refs/heads/{branch}\ncommitter maintainer <maintainer@example.com> now\n"
        script += _data(message.rstrip() + "\n")
        if parent := tips.get(branch) or tips.get(self.default_branch):
            script += f"from {parent}\n"
        for name, text in files.items():
            path = json.dumps(name, ensure_ascii=False)
            script += f"D {path}\n" if text is None else f"M 644 inline {path}\n{_data(text)}"
        self.git("fast-import", "--quiet", "--date-format=now", stdin=script.encode())
        return self.tips()[branch]

    def merge(self, base, head_sha, message, squash):
        with self._checkout(base) as work:
            self.git("merge", "--no-commit", "--squash" if squash else "--no-ff", head_sha, cwd=work)
            self.git("commit", "--allow-empty", "--file=-", cwd=work, stdin=message.encode())
            return self._push(work, base)

    def rebase(self, base, head_sha):
        with self._checkout(base) as work:
            # As on GitHub, every commit gets a new committer, so a new sha, and empty ones are dropped.
            options = ("--force-rebase", "--no-keep-empty", self.tips()[base], head_sha)
            self.git("rebase", *options, cwd=work, env={"GIT_COMMITTER_NAME": "GitHub"})
            return self._push(work, base)

    def delete(self, branch):
        self.git("update-ref", "-d", f"refs/heads/{branch}")

    @contextmanager
    def _checkout(self, branch):
        with tempfile.TemporaryDirectory(dir=self.root) as work:
            self.git("clone", "--shared", "--template=", "--branch", branch, str(self.path), work)
            yield Path(work)

    def _push(self, work, branch):
        self.git("push", "origin", f"HEAD:refs/heads/{branch}", cwd=work)
        return self.tips()[branch]

    def serve(self, request, path):
        """Answer a smart HTTP request by running git's own CGI program."""
        env = {
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "PATH_INFO": f"/{self.path.name}/{path}",
            "QUERY_STRING": f"service={request.query.get('service', '')}",
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "CONTENT_LENGTH": str(len(request.body)),
            "REMOTE_USER": "maintainer",  # pushing is off for anonymous users
        }
        # The exit status is left alone: git also fails when it refuses a client, and its output says so.
        done = subprocess.run(
            ["git", "http-backend"], cwd=self.root, env=self._env | env, input=request.body, capture_output=True
        )
        head, blank, body = done.stdout.partition(b"\r\n\r\n")
        if not blank:
            raise RuntimeError(f"git http-backend gave no reply: {done.stderr.decode(errors='replace')}")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in head.decode().splitlines())}
        return Reply(int(headers.pop("status", "200")[:3]), body, headers)

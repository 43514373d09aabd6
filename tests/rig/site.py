"""An operator's checkout and home, driven through the real command line."""

import contextlib
import io
import json
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from unittest import mock

import yaml

from subsched_dagster import locks
from subsched_dagster.cli import main
from subsched_dagster.config.settings import Settings
from subsched_dagster.home import Home
from subsched_dagster.lifecycle.stages import PASS_STAGES, STAGES, Stage
from subsched_dagster.loops.dispatching import reserve_next
from subsched_dagster.loops.following import follow_pull_requests
from subsched_dagster.loops.syncing import sync_issues
from subsched_dagster.operations import control
from subsched_dagster.operations.projects import open_project
from subsched_dagster.project import Project
from subsched_dagster.stages.runner.running import Pass, run_stage
from subsched_dagster.stages.train.running import run_train
from tests.rig.model import codex_login

CONSENT = ("--allow-native", "--subscription-billing-verified")
STANDARD = tuple(
    stage for stage in PASS_STAGES if not (row := STAGES[stage]).on_request and (not row.is_on or row.is_on(Settings()))
)
CLAUDE_TOKEN = "made-up-claude-token"
WRITE_A_FILE = 'echo "$SUBSCHED_TASK" > "file-$SUBSCHED_TASK.txt"'
NEVER_INHERITED = ("ANTHROPIC_", "CLAUDE", "OPENAI_", "CODEX_", "GH_", "GITHUB_", "GITEA_", "DAGSTER_", "DOCKER_")
NEVER_INHERITED += ("SUBSCHED_DATABASE_URL", "SUBSCHED_CLUSTER", "KUBE", "HELM_", "PYTHONDONTWRITEBYTECODE")


def isolated_environment(folder):
    """Return this process's variables, without the machine's logins, git config, engine, database or subsched home."""
    return {name: value for name, value in os.environ.items() if not name.startswith(NEVER_INHERITED)} | {
        "SUBSCHED_HOME": f"{folder}/home",
        "XDG_CONFIG_HOME": f"{folder}/config",
        "GIT_CONFIG_GLOBAL": f"{folder}/no-gitconfig",  # not /dev/null, which `git config` as root would replace
        "GIT_CONFIG_NOSYSTEM": "1",
        "DOCKER_HOST": f"unix://{folder}/no-engine.sock",
    }


@dataclass
class Ran:
    code: int
    out: str
    err: str


def git(directory, *args):
    identity = ["-c", "user.name=Operator", "-c", "user.email=operator@example.invalid"]
    done = subprocess.run(["git", "-C", directory, *identity, *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def merged(base, changes):
    both = {key for key in changes if isinstance(base.get(key), dict) and isinstance(changes[key], dict)}
    result = base | changes | {key: merged(base[key], changes[key]) for key in both}
    return {key: value for key, value in result.items() if value is not None}


class Site:
    def __init__(self, folder, github=None, name="app"):
        self.folder, self.github, self.forge = folder, github, github
        """The double of GitHub, or a repository on Gitea."""
        self.root, self._home = folder / name, Home.locate().path
        self.scratch = folder / f"{name}-scratch"
        """For what a scripted agent tells the test; its scripts know it as $OUT."""
        self.scratch.mkdir()
        self.log, self._started = [], []
        self.settings = {"verification": {"commands": ["true"]}, "isolation": {"backend": "host"}}
        if github:
            git(folder, "clone", "-q", github.bare, name)
            self.settings |= github.settings
        else:
            git(folder, "init", "-q", "-b", "main", name)
            self.commit({"README.md": "An app.\n"})
        self.agent(WRITE_A_FILE)

    @property
    def home(self):
        return Home(self._home, Home.named().database_url)

    @home.setter
    def home(self, home):
        self._home = home.path

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()
        for pid in [self.daemon_pid, *self.worker_pids]:
            if pid:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        for log in [*self.home.daemon.glob("**/*.log"), *self.scratch.glob("*.out")]:
            print(f"--- {log.name}\n{log.read_text()[-4000:]}")

    def configure(self, **sections):
        if "github" in sections and "forge" in self.settings:  # so that one test can run on either forge
            sections["forge"] = sections.pop("github")
        self.settings = merged(self.settings, sections)
        (self.root / "subsched.yaml.new").write_text(yaml.safe_dump(self.settings))
        (self.root / "subsched.yaml.new").replace(self.root / "subsched.yaml")

    def agent(self, script, name="scripted", **settings):
        """Set up a `command` agent that runs a shell script. $CALL counts the task's calls from 1, over all agents."""
        prelude = f"""OUT='{self.scratch}'; echo {name} >> "$OUT/$SUBSCHED_TASK.calls"
            CALL=$(($(wc -l < "$OUT/$SUBSCHED_TASK.calls"))); cat > "$OUT/$SUBSCHED_TASK.$CALL.prompt"\n"""
        self.configure(agents={name: {"command": ["sh", "-c", prelude + script], **settings}})

    def contained_agent(self, script):
        """Set up a scripted agent for a container. It has no $OUT, so it can tell the test only what it commits."""
        self.configure(agents={"claude": None, "scripted": {"command": ["sh", "-c", script]}})

    def use_containers(self, engine):
        auth = self.folder / "auth-claude"
        auth.mkdir(mode=0o700, exist_ok=True)
        (auth / "oauth-token").write_text(CLAUDE_TOKEN + "\n")
        (auth / "oauth-token").chmod(0o600)
        images = {"image": engine.image, "proxy_image": engine.proxy_image}
        self.configure(
            agents={"scripted": None, "claude": {}},
            isolation={"backend": "container", **images, "auth": {"claude": str(auth)}},
        )

    def log_in_to_codex(self, **login):
        (auth := self.folder / "auth-codex").mkdir(mode=0o700, exist_ok=True)
        (auth / "auth.json").touch(mode=0o600)
        (auth / "auth.json").write_text(json.dumps(codex_login(**login)))
        self.configure(isolation={"auth": {"codex": str(auth)}})

    @property
    def codex_login(self):
        return json.loads((self.folder / "auth-codex/auth.json").read_text())

    def calls(self, key):
        """Return the agents that were called for the task, in order."""
        path = self.scratch / f"{key}.calls"
        return path.read_text().split() if path.exists() else []

    def hanging_agent(self):
        """Wait until an agent has written its process id to $OUT/pid, and return that."""
        return int(until(lambda: (self.scratch / "pid").exists() and (self.scratch / "pid").read_text()))

    def prompt(self, key, call=1):
        return (self.scratch / f"{key}.{call}.prompt").read_text()

    def commit(self, files, message="Change"):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        git(self.root, "add", "--", *files)
        git(self.root, "commit", "-qm", message)

    def manifest(self, *tasks):
        path = self.folder / f"{self.root.name}-tasks.json"
        path.write_text(json.dumps({"tasks": [{"id": task} if isinstance(task, str) else task for task in tasks]}))
        return path

    def delivered(self, path):
        return git(self.root, "show", f"subsched/integration:{path}")

    def cli(self, *args, code=0):
        """Run a command in this process, which saves its imports, and check its exit code unless `code` is None."""
        out, err = io.StringIO(), io.StringIO()
        argv = ["subsched", "--repository", str(self.root), *map(str, args)]
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        with mock.patch("sys.argv", argv), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                main()
            except SystemExit as exited:
                ran = Ran(exited.code or 0, out.getvalue(), err.getvalue())
            finally:
                for number, handler in handlers.items():
                    signal.signal(number, handler)
        assert code in (ran.code, None), ran
        return ran

    def start(self, *args):
        """Start a command as a process of its own. Its `output()` returns what it has printed."""
        with (self.scratch / f"{len(self._started)}.out").open("w") as out:
            argv = [sys.executable, "-m", "subsched_dagster", *map(str, args)]
            process = subprocess.Popen(argv, cwd=self.root, stdout=out, stderr=out, start_new_session=True)
        process.output = (self.scratch / f"{len(self._started)}.out").read_text
        self._started.append(process)
        return process

    @property
    def daemon_pid(self):
        lock = self.home.daemon / "daemon.lock"
        return int(lock.read_text() or 0) if locks.is_held(lock) else None

    @property
    def worker_pids(self):
        files = self.home.daemon.glob("workers/*.pid")
        pids = []
        for file in files:
            with contextlib.suppress(FileNotFoundError, ValueError):  # its worker has just ended, or is just starting
                pids += [int(file.read_text())] if locks.is_held(file.with_suffix(".lock")) else []
        return pids

    @property
    def project(self):
        return open_project(self.home, self.root)

    def tasks(self):
        return {task["key"]: task for task in json.loads(self.cli("status", "--json").out)["tasks"]}

    def status(self, key):
        return self.tasks().get(str(key), {}).get("status")

    def reason(self, key):
        return self.tasks()[str(key)]["reason"]

    def statuses(self):
        return {key: task["status"] for key, task in self.tasks().items()}

    def events(self, kind=None):
        project = self.project
        with project.store.read() as ledger:
            return ledger.events(project.name, kind=kind)

    # The rest does by hand what the sensors and runs do, for tests of the rules that need no daemon.

    def allow(self, *flags):
        self.cli("allow", *CONSENT, *flags)
        if "--manifest" not in flags:
            self.poll()

    def allow_tasks(self, *tasks):
        self.allow("--manifest", self.manifest(*tasks))

    def poll(self):
        project = self.project
        sync_issues(project)
        follow_pull_requests(_anew(project))

    def reserve(self):
        return _reserve(self.project)

    def launch(self, key, *stages):
        """Run these stages as one pass, and return the last one's report."""
        return self._launch(self.project, key, stages)

    def step(self):
        """Run every pass that can start now, and return their dispatches."""
        return self._step(self.project)

    @contextlib.contextmanager
    def stepping(self):
        """Run `step` beside the block, and cancel what still runs at its end."""
        with ThreadPoolExecutor() as pool:
            stepped = pool.submit(self._step, project := self.project)
            try:
                yield
            finally:
                for key, task in project.situation().tasks.items():
                    if task.claim:
                        control.cancel(project, key)
            stepped.result()

    def end_backoffs(self):
        """End the waits that follow failed attempts, and return how long each had left."""
        return _end_backoffs(self.project)

    def drain(self):
        """Run passes until none can start, and return each task's status."""
        project = self.project
        for _ in range(100):
            if not self._step(project) and not _end_backoffs(project):
                return self.statuses()
        raise AssertionError("the queue never came to rest")

    def _step(self, project):
        dispatches = _reserve(_anew(project))
        for dispatch in dispatches:
            self._launch(project, dispatch.key, dispatch.stages)
        return dispatches

    def _launch(self, project, key, stages):
        this = Pass(str(uuid.uuid4()), str(key), tuple(stages), self.log.append)
        for stage in stages:
            fresh = _anew(project)
            report = run_train(fresh, this) if stage is Stage.MERGE else run_stage(fresh, stage, this)
            if report.facts is None:
                break
        return report


def _anew(project):
    """Return the project as each tick and stage gets it: settings and forge anew, without looking for the checkout."""
    return Project.named(project.home, project.name, project.store)


def _reserve(project):
    reserved = reserve_next(project)
    return [] if isinstance(reserved, str) else [dispatch for _, dispatch in reserved]


def _end_backoffs(project):
    with project.store.write() as ledger:
        waiting = [
            task
            for task in ledger.tasks(project.name).values()
            if task.counters.retries and task.hold and task.hold.until and task.hold.until > ledger.now
        ]
        for task in waiting:
            ledger.save(task.but(hold=task.hold.but(until=ledger.now)))
    return [task.hold.until - ledger.now for task in waiting]

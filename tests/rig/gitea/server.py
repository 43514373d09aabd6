"""A real Gitea server, with SQLite, in a folder of its own."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx

from tests.rig.needs import missing
from tests.rig.site import free_port, until

PASSWORD = "made-up-password-1"
ADMINISTRATOR = "site-admin"
_SETTINGS = """RUN_USER = {user}
[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = http://{name}:{port}/
LFS_START_SERVER = true
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[queue]
TYPE = {queue}
; On two cores each queue would have one worker, and a job that hangs would hold up all that follow.
MAX_WORKERS = 8
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


def find_gitea():
    """Return the program: the one that `SUBSCHED_TEST_GITEA` names, or else the one on the PATH."""
    if not (program := shutil.which(os.environ.get("SUBSCHED_TEST_GITEA") or "gitea")):
        missing("no gitea on PATH: install it, as with `micromamba create -p DIR -c conda-forge gitea`")
    return program


class GiteaServer:
    def __init__(self, host="127.0.0.1", name=None, queue="level"):
        """`name` is the host in the links that it writes, if that is not its address.

        Background jobs wait on disk, where they outlast a kill. With the `queue` "channel" they wait in memory.
        """
        self._program, self._process = find_gitea(), None
        # Gitea refuses to run as root, and another user cannot enter pytest's folders.
        self.folder = Path(tempfile.mkdtemp(prefix="gitea-"))
        user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self._as_user = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}
        self.host, port = host, free_port()
        self.url = f"http://{host}:{port}"
        settings = _SETTINGS.format(user=user.pw_name, host=host, port=port, name=name or host, queue=queue)
        (self.folder / "app.ini").write_text(settings)
        for path in (self.folder, self.folder / "app.ini"):
            os.chown(path, user.pw_uid, -1)
        self._env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "USER": user.pw_name}
        self._http = httpx.Client(timeout=60, verify=False, trust_env=False)  # it speaks plain HTTP
        self._tokens = {}

    def __enter__(self):
        self._run("migrate")
        account = ("--username", ADMINISTRATOR, "--password", PASSWORD, "--email", "admin@example.invalid")
        self._run("admin", "user", "create", "--admin", "--must-change-password=false", *account)
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._http.close()
        shutil.rmtree(self.folder, ignore_errors=True)  # a hook of git's may still be ending

    def start(self):
        with (self.folder / "web.log").open("ab") as log:
            self._process = subprocess.Popen(
                self._command("web"), stdout=log, stderr=log, start_new_session=True, **self._options()
            )
        until(self._answers)

    def kill(self):
        """End the server at once, as a power cut would."""
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def token(self, login, *scopes):
        """Return a new token of a user, who is created on first use."""
        if login != ADMINISTRATOR and login not in self._tokens:
            user = {"username": login, "password": PASSWORD, "email": f"{login}@example.invalid"}
            self.api("POST", "/admin/users", ADMINISTRATOR, **user, must_change_password=False)
        asked = {"name": secrets.token_hex(8), "scopes": scopes or ["all"]}
        reply = self._http.post(f"{self.url}/api/v1/users/{login}/tokens", json=asked, auth=(login, PASSWORD))
        self._tokens.setdefault(login, None)
        return reply.raise_for_status().json()["sha1"]

    def own_token(self, login):
        """Return the token with which a test acts as this user."""
        if not self._tokens.get(login):
            self._tokens[login] = self.token(login)
        return self._tokens[login]

    def request(self, method, path, by, /, **fields):
        headers = {"authorization": f"token {self.own_token(by)}"}
        sent = {"params": fields or None} if method == "GET" else {"json": fields}
        return self._http.request(method, f"{self.url}/api/v1{path}", headers=headers, **sent)

    def api(self, method, path, by, /, **fields):
        """Make a request that must succeed, and return its JSON."""
        reply = self.request(method, path, by, **fields)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "web.log").read_text()
        with suppress(httpx.TransportError):
            return self._http.get(f"{self.url}/api/healthz").is_success
        return False

    def _run(self, *arguments):
        done = subprocess.run(self._command(*arguments), capture_output=True, text=True, **self._options())
        assert done.returncode == 0, done.stdout + done.stderr

    def _command(self, *arguments):
        return [self._program, "--config", str(self.folder / "app.ini"), "--work-path", str(self.folder), *arguments]

    def _options(self):
        return {"cwd": self.folder, "env": self._env, "stdin": subprocess.DEVNULL, **self._as_user}

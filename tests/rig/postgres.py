"""A throw-away PostgreSQL server from Debian's packages, with a password that needs percent-encoding."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.parse import quote

import psycopg2
import pytest

from subsched_dagster.sandbox.tether import tethered
from tests.rig.needs import missing
from tests.rig.site import free_port, until

PASSWORD = "made-up p@ss/word"
_AS_OWNER = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"] if os.geteuid() == 0 else []


class Postgres:
    def __init__(self, host="127.0.0.1"):
        self.host, self.port = host, free_port()
        self._running = ExitStack()

    def __enter__(self):
        if not (found := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
            missing("no PostgreSQL server: install Debian's postgresql")
        self._programs = found[-1].parent
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))  # its user cannot enter pytest's folders
        (self.folder / "password").write_text(PASSWORD)
        if _AS_OWNER:
            shutil.chown(self.folder, "postgres")
        options = ["-U", "team", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--locale=C", "--no-sync"]
        argv = [*_AS_OWNER, self._programs / "initdb", *options, "data"]
        subprocess.run(argv, cwd=self.folder, check=True, capture_output=True)
        self.folder.chmod(0o755)
        with (self.folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all all scram-sha-256\n")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = ["-D", "data", "-h", self.host, "-p", str(self.port), "-k", str(self.folder), "-F"]  # no fsync
        with (self.folder / "log").open("a") as log:
            argv = [*_AS_OWNER, str(self._programs / "postgres"), *options]
            self._server = self._running.enter_context(tethered(argv, cwd=self.folder, stdout=log, stderr=log))
        until(self._answers)

    def stop(self):
        """At once, as in a crash."""
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()
        self._running.close()

    def url(self, database):
        return f"postgresql://team:{quote(PASSWORD, safe='')}@{self.host}:{self.port}/{database}"

    def new_database(self, options=""):
        """Returns its URL."""
        name = f"test_{uuid.uuid4().hex}"
        query(self.url("postgres"), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def _answers(self):
        with suppress(psycopg2.OperationalError):
            return query(self.url("postgres"), "SELECT 1")


def query(url, sql):
    with closing(psycopg2.connect(url)) as connection, connection.cursor() as cursor:
        connection.autocommit = True
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def in_postgres(postgres, monkeypatch):
    """Puts the store in a new database, and returns its URL. Name it before `site`."""
    # A locale that sorts text otherwise than SQLite does, as most servers have.
    url = postgres.new_database("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
    monkeypatch.setenv("SUBSCHED_DATABASE_URL", url)
    return url


@pytest.fixture(params=["sqlite", "postgres"])
def either_database(request):
    if request.param == "postgres":
        request.getfixturevalue("in_postgres")

"""A throwaway PostgreSQL server for tests."""

import os
import secrets
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psycopg

from hack import tools
from hack.steps import run, succeeds, wait_until


@dataclass
class Postgres:
    # Without a database name.
    url: str
    command: Sequence[str | Path]
    process: subprocess.Popen[bytes] = field(init=False)

    def start(self) -> None:
        self.process = subprocess.Popen(self.command)
        ready = (tools.postgres() / "pg_isready", "--dbname", f"{self.url}/postgres")
        wait_until("PostgreSQL", lambda: succeeds(*ready), timeout=60, interval=0.05)

    def stop(self, how: signal.Signals) -> None:
        self.process.send_signal(how)
        self.process.wait()

    @contextmanager
    def crashed(self) -> Iterator[None]:
        """Stopped without a checkpoint, so that it comes back by replaying its log."""
        self.stop(signal.SIGQUIT)
        try:
            yield
        finally:
            self.start()

    def new_database(self) -> str:
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"


@contextmanager
def serve(address: str) -> Iterator[Postgres]:
    programs = tools.postgres()
    # PostgreSQL refuses to run as root. In a user namespace it has another id, and can still read root's cache.
    unprivileged = ("unshare", "--user", "--map-user=65534", "--map-group=65534") if os.geteuid() == 0 else ()
    password = secrets.token_hex(16)
    with socket.create_server((address, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="pinfold-postgres-") as directory:
        data, password_file = Path(directory, "data"), Path(directory, "password")
        password_file.write_text(password)
        setup = ("--username=pinfold", f"--pwfile={password_file}", "--encoding=UTF8", "--locale=C", "--no-sync")
        run(*unprivileged, programs / "initdb", *setup, data)
        (data / "pg_hba.conf").write_text("host all all all scram-sha-256\n")
        options = ("-D", str(data), "-h", address, "-p", str(port), "-k", "", "--fsync=off", "--log_min_messages=fatal")
        url = f"postgresql://pinfold:{password}@{address}:{port}"
        server = Postgres(url, [*unprivileged, programs / "postgres", *options])
        try:
            server.start()
            yield server
        finally:
            # A fast shutdown, which does not wait for clients.
            server.stop(signal.SIGINT)

"""A throwaway PostgreSQL server for tests."""

import os
import secrets
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from hack import tools
from hack.steps import run, succeeds, wait_until


@dataclass(frozen=True)
class Postgres:
    # Without a database name.
    url: str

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
        with subprocess.Popen([*unprivileged, programs / "postgres", *options]) as server:
            try:
                ready = (programs / "pg_isready", "-h", address, "-p", str(port))
                wait_until("PostgreSQL", lambda: succeeds(*ready), timeout=60, interval=0.05)
                yield Postgres(f"postgresql://pinfold:{password}@{address}:{port}")
            finally:
                # A fast shutdown, which does not wait for clients.
                server.send_signal(signal.SIGINT)

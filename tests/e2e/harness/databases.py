"""The history's two databases, and the ways in which they fail."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Iterator

from harness.cluster import public_folder, run
from harness.processes import text_of

NOBODY = 65534


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def full(self) -> Iterator[None]:
        """Its folder must be a small file system of its own."""
        subprocess.run(["dd", "if=/dev/zero", f"of={self.folder}/filling", "bs=64K"], capture_output=True)
        try:
            yield
        finally:
            (self.folder / "filling").unlink()


class Sqlite(Database):
    @property
    def url(self) -> str:
        return f"sqlite:{self.folder}/history.db"

    def execute(self, script: str) -> None:
        with closing(sqlite3.connect(self.folder / "history.db")) as connection:
            connection.executescript(script)

    def size(self) -> int:
        return (self.folder / "history.db").stat().st_size

    @contextmanager
    def locked(self) -> Iterator[None]:
        with closing(sqlite3.connect(self.folder / "history.db", timeout=60)) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            yield


class Postgresql(Database):
    """It listens only on a socket in its folder."""

    @property
    def url(self) -> str:
        return f"postgresql://giveway@/postgres?host={self.folder}"

    def call(self, program: str, *arguments: object) -> None:
        as_owner = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        run("env", "--chdir", self.folder, *(as_owner if os.geteuid() == 0 else []), programs / program,
            "--pgdata", self.folder / "data", *arguments)

    def make(self) -> None:
        if os.geteuid() == 0:
            os.chown(self.folder, NOBODY, NOBODY)
        self.call("initdb", "--username=giveway", "--auth=trust", "--encoding=UTF8", "--locale=C",
                  "--no-sync")

    def start(self) -> None:
        self.call("pg_ctl", "start", "--log", self.folder / "log", "-o", f"-h '' -k {self.folder}")

    def stop(self) -> None:
        if (self.folder / "data/postmaster.pid").exists():
            self.call("pg_ctl", "stop", "--mode=immediate")

    def execute(self, script: str) -> None:
        run("psql", "--set=ON_ERROR_STOP=1", self.url, stdin=script)

    def size(self) -> int:
        return int(run("psql", "-At", "-c", "SELECT pg_database_size('postgres')", self.url))

    @contextmanager
    def away(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def full(self) -> Iterator[None]:
        with super().full():
            yield
        self.stop()  # it may have given up
        self.start()

    @contextmanager
    def slow(self) -> Iterator[None]:
        server = int(text_of(self.folder / "data/postmaster.pid").split()[0])
        os.kill(server, signal.SIGSTOP)
        children = list(map(int, text_of(Path(f"/proc/{server}/task/{server}/children")).split()))
        for child in children:
            os.kill(child, signal.SIGSTOP)
        try:
            yield
        finally:
            for process in (*children, server):
                os.kill(process, signal.SIGCONT)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with subprocess.Popen(["psql", "-qAt", self.url], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              text=True, bufsize=1) as session:
            assert session.stdin and session.stdout
            session.stdin.write("BEGIN; LOCK attempts IN EXCLUSIVE MODE; SELECT 'locked';\n")
            assert session.stdout.readline() == "locked\n"
            yield


@contextmanager
def small_file_system(folder: Path) -> Iterator[None]:
    run("mount", "-t", "tmpfs", "-o", "size=300M,mode=755", "tmpfs", folder)
    try:
        yield
    finally:
        run("umount", "--lazy", folder)


@contextmanager
def database_in(folder: Path, kind: str) -> Iterator[Sqlite | Postgresql]:
    if kind == "sqlite":
        yield Sqlite(folder)
        return
    server = Postgresql(folder)
    server.make()
    server.start()
    try:
        yield server
    finally:
        server.stop()


@contextmanager
def new_database(kind: str) -> Iterator[Sqlite | Postgresql]:
    with public_folder() as folder, database_in(folder, kind) as database:
        yield database

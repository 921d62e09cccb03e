"""A machine that strangers share: a network, a name, processes and users of its own, with Giveway."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness.api import Json
from harness.cluster import BUILD, SANITIZER_SETTINGS, last_lines, run
from harness.people import Database
from harness.processes import text_of
from harness.shell import Shell
from harness.slurm import IN_NEW_NAMESPACES
from harness.tools import tool

PREPARE = """
for file in passwd group; do mount --bind "$0/$file" /etc/$file; done
hostname "$1"
ip link set lo up
echo ready
read _
"""


@contextmanager
def folder_on_disk() -> Iterator[Path]:
    """/tmp may be in memory, which a server refuses."""
    folder = Path(tempfile.mkdtemp(prefix="giveway-e2e-", dir="/var/tmp"))
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def install(folder: Path) -> Path:
    """Returns the folder with the programs, among them Kubernetes' own."""
    run("cmake", "--install", BUILD, "--prefix", folder / "installed")
    for name in ("kube-apiserver", "kubectl"):
        (folder / "installed/bin" / name).symlink_to(tool(name))
    return folder / "installed/bin"


class LoginNode:
    def __init__(self, folder: Path, programs: Path, users: Database, holder: int) -> None:
        self.folder, self.programs, self.users = folder, programs, users
        self.first_process = int(text_of(Path(f"/proc/{holder}/task/{holder}/children")))
        self.prefix = ["nsenter", f"--target={self.first_process}", "--net", "--uts", "--pid", "--mount",
                       "--wd=."]

    def shell_of(self, name: str) -> Shell:
        home = self.folder if name == "root" else self.users.home_of(name)
        env = {"HOME": str(home), "USER": name, "PATH": f"{self.programs}:/usr/sbin:/usr/bin",
               "SLURM_CONF": str(self.folder / "slurm/slurm.conf"), **SANITIZER_SETTINGS}
        become = ["setpriv", f"--reuid={name}", f"--regid={name}", "--init-groups"]
        return Shell(home, env, [*self.prefix, *become])

    def start_slurm(self, nodes: int) -> None:
        subprocess.run([*self.prefix, sys.executable, "-m", "harness.slurm", self.folder / "slurm",
                        str(nodes), "plain"], cwd=Path(__file__).parents[1], stdin=subprocess.DEVNULL,
                       stdout=subprocess.DEVNULL, check=True)


@contextmanager
def login_node(folder: Path, programs: Path, name: str = "localhost",
               users: Database | None = None) -> Iterator[LoginNode]:
    """All its processes end with the context."""
    users = users or Database(folder)
    command = [*IN_NEW_NAMESPACES, "sh", "-ec", PREPARE, str(folder), name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout and holder.stdout.readline() == "ready\n", "cannot make the namespaces"
        yield LoginNode(folder, programs, users, holder.pid)


class Server:
    """An installation in its owner's home folder. Calling it runs a line in a shell that points at it."""

    def __init__(self, owner: Shell, name: str = "server") -> None:
        self.owner = owner
        self.folder = owner.folder / name

    def __call__(self, line: str) -> str:
        __tracebackhide__ = True
        return self.owner(f". '{self.folder}/env' || exit\n{line}")

    def do(self, command: str, options: str = "") -> str:
        __tracebackhide__ = True
        return self.owner(f"giveway server {command} '{self.folder}' {options}")

    def pid_of(self, part: str) -> int:
        """As its own machine numbers it."""
        return int(text_of(self.folder / f"{part}.pid") or 0)

    def settings(self) -> Json:
        return dict(json.loads((self.folder / "server.json").read_text()))

    def jobs(self, options: str = "") -> list[str]:
        return self(f"squeue --noheader --format=%T {options}").split()

    def end_of(self, job: str) -> str:
        return self(f"sacct -nPX -j {job} -o State").strip()

    def describe(self) -> str:
        logs = [*self.folder.glob("logs/*.log"), *self.owner.folder.glob("*.log"),
                *sorted(self.owner.folder.glob(".local/state/giveway/pilots/*"))[:3]]
        return "\n".join(f"{log.name}:\n{last_lines(text_of(log), 20)}" for log in logs
                         if log.stem not in ("etcd", "apiserver"))


@contextmanager
def server(owner: Shell, options: str = "", name: str = "server") -> Iterator[Server]:
    made = Server(owner, name)
    try:
        made.do("up", options)
        yield made
    except BaseException:
        print(made.describe())
        raise
    finally:
        if os.path.exists(made.folder / "server.json"):
            made.do("down", "--kill-jobs")

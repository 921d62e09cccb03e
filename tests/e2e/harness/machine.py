"""A machine made of namespaces and cgroups beneath the test's own, for a kubelet or systemd to have."""

import ctypes
import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator

import pytest

from harness.cluster import run
from harness.processes import text_of
from harness.waiting import wait_for

CGROUPS = Path("/sys/fs/cgroup")
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def own_cgroups() -> list[Path]:
    """This process's, one in each hierarchy."""
    lines = [line.split(":", 2) for line in text_of(Path("/proc/self/cgroup")).splitlines()]
    folders = [CGROUPS / (name.removeprefix("name=") or "unified") / path[1:] for _, name, path in lines]
    return [folder for folder in folders if folder.exists()]


def remove_cgroup(folder: Path) -> None:
    for path, _, _ in os.walk(folder, topdown=False):
        wait_for(lambda: not text_of(Path(path, "tasks")) and not text_of(Path(path, "cgroup.threads")),
                 f"{path} to empty")
        os.rmdir(path)


class Machine:
    def __init__(self, folder: Path, cgroups: list[Path], undo: ExitStack) -> None:
        self.folder = folder
        self.env = {"PATH": SYSTEM_PATH, "HOME": str(folder)}
        self._undo = undo
        self._init = 0
        joins = "".join(f"echo $$ > {cgroup}/cgroup.procs\n" for cgroup in cgroups)
        (folder / "in-cgroups").write_text(joins + 'exec "$@"')
        self._in_cgroups = ["sh", "-e", str(folder / "in-cgroups")]

    def boot(self, root: Path | None) -> None:
        spaces = ["--cgroup", "--ipc", "--uts", "--pid", "--mount-proc", *([] if root else ["--net"])]
        script = Path(__file__).with_name("boot.sh")
        unshare = self._launch("boot", [*self._in_cgroups, "unshare", *spaces, "--kill-child", script,
                                        self.folder, root or ""])
        wait_for(lambda: (self.folder / "booted").exists() or unshare.poll() is not None)
        assert unshare.poll() is None, text_of(self.folder / "boot.log")
        self._init = int(text_of(Path(f"/proc/{unshare.pid}/task/{unshare.pid}/children")))

    def halt(self) -> None:
        """The kernel kills every process of a namespace whose first one has died."""
        if self._init:
            os.kill(self._init, signal.SIGKILL)

    def path(self, inside: str) -> Path:
        return Path(f"/proc/{self._init}/root{inside}")

    def run(self, *command: object, stdin: str = "", fails: bool = False) -> str:
        __tracebackhide__ = True
        return run(*self._inside(), *command, stdin=stdin, env=self.env, fails=fails)

    def succeeds(self, *command: str) -> bool:
        return subprocess.run([*self._inside(), *command], env=self.env, capture_output=True).returncode == 0

    def start(self, name: str, *command: object) -> None:
        """It runs until the machine halts, and logs to NAME.log."""
        self._launch(name, [*self._inside(), *command])

    def is_alive(self, pid: int) -> bool:
        return text_of(self.path(f"/proc/{pid}/stat")).rpartition(") ")[2][:1] not in ("", "Z", "X")

    @contextmanager
    def network(self) -> Iterator[None]:
        """Sockets that this thread makes meanwhile are the machine's."""
        libc = ctypes.CDLL(None, use_errno=True)
        with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{self._init}/ns/net") as theirs:
            assert libc.setns(theirs.fileno(), 0) == 0, os.strerror(ctypes.get_errno())
            try:
                yield
            finally:
                assert libc.setns(ours.fileno(), 0) == 0, os.strerror(ctypes.get_errno())

    def _inside(self) -> list[str]:
        return [*self._in_cgroups, "nsenter", "--all", f"--target={self._init}", f"--wdns={self.folder}"]

    def _launch(self, name: str, command: list[object]) -> "subprocess.Popen[bytes]":
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen([str(word) for word in command], env=self.env,
                                       stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._undo.callback(process.wait)
        self._undo.callback(process.kill)
        return process


@contextmanager
def machine(folder: Path, root: Path | None = None) -> Iterator[Machine]:
    """With a root, it runs systemd on the test's network. Without, it has a network of its own."""
    if not (CGROUPS / "unified").is_dir() or not os.access(CGROUPS / "memory", os.W_OK):
        pytest.skip("needs hybrid cgroups: in version 2, a test cannot hand its controllers to a machine")
    with ExitStack() as undo:
        cgroups = [own / folder.name for own in own_cgroups()]
        for cgroup in cgroups:
            cgroup.mkdir()
            undo.callback(remove_cgroup, cgroup)
            for setting in ("cpuset.cpus", "cpuset.mems"):
                if (cgroup / setting).exists():
                    (cgroup / setting).write_text(text_of(cgroup.parent / setting))
        made = Machine(folder, cgroups, undo)
        try:
            made.boot(root)
            yield made
        finally:
            made.halt()

"""What the kernel says of a process, and the files that processes write."""

import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Sequence


def text_of(path: Path) -> str:
    """A file that is not there yet, or no longer, is empty."""
    try:
        return path.read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def state_of(pid: int) -> str:
    return text_of(Path(f"/proc/{pid}/stat")).rpartition(") ")[2][:1]


def is_alive(pid: int) -> bool:
    return state_of(pid) not in ("", "Z", "X")


def cgroup_of(pid: int) -> str:
    """The path in the version 2 hierarchy."""
    return text_of(Path(f"/proc/{pid}/cgroup")).rpartition("0::")[2].strip()


def is_frozen(pid: int) -> bool:
    """By the cgroup freezer, or by SIGSTOP where the agent has no cgroups."""
    mounts = [line.split() for line in text_of(Path("/proc/self/mounts")).splitlines()]
    events = [Path(mount[1] + cgroup_of(pid), "cgroup.events") for mount in mounts if mount[2] == "cgroup2"]
    return state_of(pid) == "T" or any("frozen 1" in text_of(file) for file in events)


@contextmanager
def running(command: Sequence[str], log: Path, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """A child process that does not outlive the block."""
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()

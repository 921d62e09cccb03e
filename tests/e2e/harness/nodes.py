"""Nodes that a test adds to a cluster, to give their agents other flags or other surroundings."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from harness.api import Json
from harness.cluster import PROGRAMS, Cluster, last_lines, public_folder, run
from harness.processes import text_of
from harness.site import NODE_LABEL, Site
from harness.waiting import wait_for

DECLARED = ("--cpus=32", "--memory=128Gi", "--gpus=0")


def operator_flag(cluster: Cluster, flag: str) -> str:
    command = cluster.command_of("operator")
    return command[command.index(flag) + 1]


def node_status(site: Site, name: str) -> Json:
    return site.api.status("ComputeNode", name)


def supervisor_of(pid: int) -> int:
    """Given a job's first process."""
    return int(text_of(Path(f"/proc/{pid}/stat")).rpartition(") ")[2].split()[1])


def stored_status(state: Path, job_uid: str) -> Json:
    [file] = (state / "runs").glob(f"{job_uid}.*/status.json")
    return dict(json.loads(file.read_text()))


def cgroup_folder(pid: int, controller: str) -> Path | None:
    """The process's cgroup in that controller's version 1 hierarchy, or for "" in version 2."""
    places = [line.split(":", 2) for line in text_of(Path(f"/proc/{pid}/cgroup")).splitlines()]
    for _, mount, kind, options, *_ in map(str.split, text_of(Path("/proc/self/mounts")).splitlines()):
        if (kind == "cgroup" and controller in options.split(",")) if controller else kind == "cgroup2":
            return next(Path(mount + path) for _, names, path in places if controller in names.split(","))
    return None


class ExtraNode:
    def __init__(self, site: Site, name: str, folder: Path, flags: Sequence[str],
                 prefix: Sequence[str]) -> None:
        self.site = site
        self.name = name
        self.folder = folder
        self.state = folder / "state"
        self.flags = flags
        self.prefix = prefix  # a command that runs its arguments in the node's surroundings
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def log(self) -> str:
        return text_of(self.folder / "agent.log")

    @property
    def status(self) -> Json:
        return node_status(self.site, self.name)

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    def launch(self) -> None:
        cluster = self.site.cluster
        secrets = cluster.directory / "secrets"
        command = [*self.prefix, f"{PROGRAMS}/giveway-agent", f"--node-name={self.name}",
                   f"--operator={operator_flag(cluster, '--listen')}", f"--ca-cert={secrets}/giveway-ca.crt",
                   f"--join-token-file={secrets}/join-token", f"--state-dir={self.state}",
                   f"--label={NODE_LABEL}={self.name}", *self.flags]
        with (self.folder / "agent.log").open("ab") as log:
            self.process = subprocess.Popen(command, env={**os.environ, "PATH": cluster.env["PATH"]},
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def start(self) -> None:
        def is_connected() -> bool:
            assert self.process and self.process.poll() is None, f"the agent has exited:\n{self.log}"
            return self.log.count('msg="connected"') > before and bool(self.status.get("ready"))

        before = self.log.count('msg="connected"')
        self.launch()
        wait_for(is_connected, f"{self.name} to be ready")

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


@contextmanager
def extra_node(site: Site, name: str, flags: Sequence[str] = DECLARED, prefix: Sequence[str] = (),
               started: bool = True) -> Iterator[ExtraNode]:
    """Jobs choose it with `on=name`. Those that are still there at the end are killed."""
    with public_folder() as folder:
        node = ExtraNode(site, name, folder, flags, prefix)
        try:
            if started:
                node.start()
            yield node
        finally:
            node.kill()
            print(f"{name}.log:\n{last_lines(node.log)}")
            if node.state.exists():
                run(*node.prefix, PROGRAMS / "giveway-agent", "purge", "--state-dir", node.state)
            site.api.delete("ComputeNode", name)


@contextmanager
def drained(site: Site, *nodes: str) -> Iterator[None]:
    """Steers jobs that must stay free to run on any node later."""
    for node in nodes:
        site.api.patch("ComputeNode", node, {"spec": {"drain": True}})
    site.settle()
    yield
    for node in nodes:
        site.api.patch("ComputeNode", node, {"spec": {"drain": False}})

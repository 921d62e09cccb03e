"""Debian's Slurm, tuned for latency. It runs under the first process of new namespaces, so it meets no other
Slurm and leaves nothing behind."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness.waiting import wait_for

# Bash is the first process, and reaps the daemons' orphans.
IN_NEW_NAMESPACES = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc",
                     "bash", "-c", '"$@"; exit', "reaper"]
PARTITIONS = {"scavenger": (1, "REQUEUE"), "stateful": (1, "SUSPEND"), "normal": (1, "OFF"),
              "high": (2, "OFF")}


def settings_of(folder: Path, nodes: int, gang: bool) -> dict[str, object]:
    return {
        "ClusterName": "test", "SlurmctldHost": "localhost(127.0.0.1)", "SlurmUser": "root",
        "StateSaveLocation": folder / "state", "SlurmdSpoolDir": folder / "spool-%n",
        "SlurmctldPidFile": folder / "controller.pid", "SlurmdPidFile": folder / "%n.pid",
        "SlurmctldLogFile": folder / "controller.log", "SlurmdLogFile": folder / "%n.log",
        "SlurmctldDebug": "error", "SlurmdDebug": "error", "MailProg": "/bin/true", "MinJobAge": 10,
        "AuthInfo": f"socket={folder}/munge.socket,cred_expire=5", "SlurmdParameters": "config_overrides",
        "ProctrackType": "proctrack/linuxproc", "TaskPlugin": "task/none", "ReturnToService": 2,
        "MaxJobCount": 20_000,
        "SelectType": "select/cons_tres", "SelectTypeParameters": "CR_Core_Memory", "DefMemPerCPU": 1024,
        "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1,"
                               "default_queue_depth=1000,bf_interval=1,bf_continue,bf_max_job_test=100",
        "PreemptType": "preempt/partition_prio", "PreemptMode": "SUSPEND,GANG" if gang else "REQUEUE",
        "NodeName": f"n[01-{nodes:02}] NodeHostname=localhost NodeAddr=127.0.0.1 "
                    f"Port=[17001-{17000 + nodes}] CPUs=32 Sockets=1 CoresPerSocket=32 RealMemory=131072",
    }


def lines_of(settings: dict[str, object]) -> str:
    return "".join(f"{name}={value}\n" for name, value in settings.items())


def configuration(folder: Path, nodes: int, gang: bool) -> str:
    sharing = "OverSubscribe=FORCE:1" if gang else ""
    return lines_of(settings_of(folder, nodes, gang)) + "".join(
        f"PartitionName={name} Nodes=ALL PriorityTier={tier} PreemptMode={mode} {sharing}\n"
        for name, (tier, mode) in PARTITIONS.items() if gang or mode != "SUSPEND")


def plain_configuration(folder: Path, nodes: int) -> str:
    """As a school has it: one partition, no preemption, and the scheduler's defaults."""
    settings = {name: value for name, value in settings_of(folder, nodes, gang=False).items()
                if name not in ("PreemptType", "PreemptMode", "SchedulerParameters")}
    return lines_of({**settings, "Licenses": "solver:1", "PartitionName": "compute Nodes=ALL Default=YES"})


def start(folder: Path, nodes: int, gang: bool, plain: bool = False) -> None:
    def run(*command: str) -> str:
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    (folder / "state").mkdir(parents=True)
    (folder / "slurm.conf").write_text(
        plain_configuration(folder, nodes) if plain else configuration(folder, nodes, gang))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\nCgroupAutomount=no\n")
    (folder / "munge.key").touch(mode=0o600)
    (folder / "munge.key").write_bytes(os.urandom(256))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    run("hostname", "localhost")
    run("ip", "link", "set", "lo", "up")
    run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # or its resolver finds no network at all
    run("munged", "--force", "--num-threads=10", f"--socket={folder}/munge.socket",
        *(f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "log", "seed")))
    run("slurmctld", "-c")
    for node in range(1, nodes + 1):
        run("slurmd", "-N", f"n{node:02}")
    wait_for(lambda: run("sinfo", "--noheader", "--format=%D %t") == f"{nodes} idle\n")


@contextmanager
def slurm_commands(folder: Path, nodes: int) -> Iterator[Path]:
    """A folder with sbatch and other commands, which reach a Slurm that lives as long as the context."""
    command = [*IN_NEW_NAMESPACES, sys.executable, "-m", "harness.slurm", str(folder), str(nodes)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as keeper:
        assert keeper.stdout and keeper.stdout.readline() == "ready\n", "Slurm did not start"
        (folder / "bin").mkdir()
        for name in ("sbatch", "squeue", "sinfo", "scancel", "scontrol"):
            (folder / "bin" / name).write_text(
                f"#!/bin/sh\nexport SLURM_CONF={folder}/slurm.conf\n"
                f'[ -z "$SLURMD_NODENAME" ] || exec /usr/bin/{name} "$@"\n'  # a job is in there already
                f'exec nsenter --target {keeper.pid} --net --uts /usr/bin/{name} "$@"\n')
            (folder / "bin" / name).chmod(0o755)
        yield folder / "bin"


if __name__ == "__main__":
    start(Path(sys.argv[1]), int(sys.argv[2]), gang=False, plain="plain" in sys.argv[3:])
    print("ready", flush=True)
    sys.stdin.read()

"""Debian's Slurm with 20 nodes, tuned for latency. It runs as the first process of new namespaces, so it
meets no other Slurm and leaves nothing behind."""

import json
import os
import subprocess
import sys
from pathlib import Path

from harness.waiting import wait_for
from measures import NODES, Bench, memory_of

PARTITIONS = {"scavenger": (1, "REQUEUE"), "stateful": (1, "SUSPEND"), "normal": (1, "OFF"),
              "high": (2, "OFF")}


def configuration(folder: Path, gang: bool) -> str:
    settings = {
        "ClusterName": "bench", "SlurmctldHost": "localhost(127.0.0.1)", "SlurmUser": "root",
        "StateSaveLocation": folder / "state", "SlurmdSpoolDir": folder / "spool-%n",
        "SlurmctldPidFile": folder / "controller.pid", "SlurmdPidFile": folder / "%n.pid",
        "SlurmctldLogFile": folder / "controller.log", "SlurmdLogFile": folder / "%n.log",
        "SlurmctldDebug": "error", "SlurmdDebug": "error", "MailProg": "/bin/true", "MinJobAge": 10,
        "AuthInfo": f"socket={folder}/munge.socket,cred_expire=5", "SlurmdParameters": "config_overrides",
        "ProctrackType": "proctrack/linuxproc", "TaskPlugin": "task/none", "ReturnToService": 2,
        "SelectType": "select/cons_tres", "SelectTypeParameters": "CR_Core_Memory", "DefMemPerCPU": 1024,
        "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1,"
                               "default_queue_depth=1000,bf_interval=1,bf_continue,bf_max_job_test=100",
        "PreemptType": "preempt/partition_prio", "PreemptMode": "SUSPEND,GANG" if gang else "REQUEUE",
        "NodeName": f"n[01-{NODES}] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[17001-{17000 + NODES}] "
                    "CPUs=32 Sockets=1 CoresPerSocket=32 RealMemory=131072",
    }
    sharing = "OverSubscribe=FORCE:1" if gang else ""
    return "".join(f"{name}={value}\n" for name, value in settings.items()) + "".join(
        f"PartitionName={name} Nodes=ALL PriorityTier={tier} PreemptMode={mode} {sharing}\n"
        for name, (tier, mode) in PARTITIONS.items() if gang or mode != "SUSPEND")


def start(folder: Path, gang: bool) -> None:
    def run(*command: str) -> str:
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    (folder / "state").mkdir(parents=True)
    (folder / "slurm.conf").write_text(configuration(folder, gang))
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
    for node in range(1, NODES + 1):
        run("slurmd", "-N", f"n{node:02}")
    wait_for(lambda: run("sinfo", "--noheader", "--partition=high", "--format=%D %t") == f"{NODES} idle\n")


def measure_in_slurm(folder: Path, samples: int, measures: list[str]) -> dict[str, list[float]]:
    """Only freezing needs GANG. With it, a preemptor does not wait for a requeued victim to exit."""
    results = {}
    for gang in (False, True):
        if chosen := [measure for measure in measures if (measure == "freeze") == gang]:
            command = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc",
                       "bash", "-c", '"$@"; exit', "reaper", sys.executable, __file__,
                       str(folder / f"slurm-{gang}"), str(samples), *chosen]
            results.update(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))
    return results


def main(folder: Path, samples: int, measures: list[str]) -> None:
    start(folder, gang="freeze" in measures)
    results = {"memory": [memory_of(int((folder / "n01.pid").read_text()))]}
    bench = Bench(folder / "jobs", samples)
    for measure in measures:
        print(f"Slurm: {measure}", file=sys.stderr)
        results.update(getattr(bench, measure)())
    print(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])

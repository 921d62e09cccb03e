"""The measures, for whichever scheduler's sbatch is on PATH. Jobs report their own clocks through a pipe."""

import json
import os
import random
import select
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

from harness.guest import MEMORY_USER

NODES = 20
TASKS = 1000
LOOPS = 4
QUEUED = 40
LISTED = 10_000
PATIENCE_SECONDS = 120
WHOLE_NODE = ["--cpus-per-task=32", "--mem=1G", "--time=60"]

SCRIPTS = {
    "hello": 'echo "start $EPOCHREALTIME" > clock',
    # It waits on a pipe, so it can answer only once it runs again.
    "sleeper": """mkfifo -m 666 "nudge-$SLURMD_NODENAME"; exec 3<> "nudge-$SLURMD_NODENAME"
        echo "filled $EPOCHREALTIME" > clock
        while read -r -u 3; do echo "thawed $EPOCHREALTIME" > clock; done""",
    # Slurm takes two seconds to finish suspending a job.
    "freezer": """echo "start $EPOCHREALTIME" > clock; sleep 2.3
        echo > "nudge-$SLURMD_NODENAME"; echo "end $EPOCHREALTIME" > clock""",
    "filler": 'echo "filled $EPOCHREALTIME" > clock; exec sleep 3000',
    "napper": "sleep 0.5",
    "hoarder": """./memory_user heap 4096 |
        { read -r; echo "filled $EPOCHREALTIME" > clock; exec cat > /dev/null; }""",
}


class Bench:
    def __init__(self, folder: Path, samples: int) -> None:
        self.folder = folder
        self.samples = samples
        folder.mkdir()
        folder.chmod(0o777)
        os.mkfifo(folder / "clock")
        (folder / "clock").chmod(0o666)
        self._clock = os.open(folder / "clock", os.O_RDWR)
        self._unread = b""
        self._heard: dict[str, list[float]] = {}
        for name, body in SCRIPTS.items():
            (folder / name).write_text(f"#!/bin/bash\n{body}\n")
            (folder / name).chmod(0o755)

    def run(self, *command: str) -> str:
        return subprocess.run(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              text=True, check=True).stdout

    def submit(self, partition: str, script: str, *options: str) -> str:
        return self.run("sbatch", "--parsable", f"--partition={partition}", *options, script).strip()

    def hear(self, word: str) -> float:
        while not self._heard.get(word):
            assert select.select([self._clock], [], [], PATIENCE_SECONDS)[0], f"no job has said '{word}'"
            *lines, self._unread = (self._unread + os.read(self._clock, 1 << 16)).split(b"\n")
            for said, moment in (line.decode().split() for line in lines):
                self._heard.setdefault(said, []).append(float(moment))
        return self._heard[word].pop(0)

    def time_start(self, launch: Callable[[], object]) -> float:
        time.sleep(random.uniform(0.1, 1.1))  # a scheduler with a tick is met at any phase of it
        began = time.time()
        launch()
        return self.hear("start") - began

    def fill(self, partition: str, script: str, count: int) -> list[str]:
        jobs = [self.submit(partition, script, *WHOLE_NODE) for _ in range(count)]
        for _ in range(NODES):
            self.hear("filled")
        return jobs

    def clear(self, jobs: list[str]) -> None:
        if jobs:
            self.run("scancel", *jobs)
        while self.run("squeue", "--noheader"):
            time.sleep(1)
        self._heard.clear()

    def idle(self) -> dict[str, list[float]]:
        def sample(launch: Callable[[], object]) -> list[float]:
            return [self.time_start(launch) for _ in range(self.samples)]

        return {"sbatch": sample(lambda: self.submit("normal", "hello")),
                "srun": sample(lambda: self.run("srun", "--partition=normal", "./hello"))}

    def freeze(self) -> dict[str, list[float]]:
        victims = self.fill("stateful", "sleeper", NODES)
        starts, thaws = [], []
        for _ in range(self.samples):
            starts.append(self.time_start(lambda: self.submit("high", "freezer", *WHOLE_NODE)))
            thaws.append(-self.hear("end") + self.hear("thawed"))
        assert min(thaws) > 0, "a victim was not frozen"
        self.clear(victims)
        return {"freeze": starts, "thaw": thaws}

    def large(self) -> dict[str, list[float]]:
        """Only what the victim leaves unused of its request makes room. Slurm cannot free that."""
        shutil.copy(MEMORY_USER, self.folder)
        jobs = [self.submit("stateful", "hoarder", *WHOLE_NODE, "--mem=120G")]
        jobs += self.fill("normal", "filler", NODES - 1)
        starts = []
        for _ in range(self.samples):
            starts.append(self.time_start(lambda: self.submit("high", "hello", *WHOLE_NODE, "--mem=100G")))
            while self.run("squeue", "--noheader", "--states=SUSPENDED"):
                time.sleep(0.1)
        self.clear(jobs)
        return {"large": starts}

    def requeue(self) -> dict[str, list[float]]:
        # Slurm holds a requeued job for some seconds, so spare ones fill the cluster again.
        victims = self.fill("scavenger", "filler", 2 * NODES)
        starts = []
        for _ in range(self.samples):
            starts.append(self.time_start(lambda: self.submit("high", "hello", *WHOLE_NODE)))
            self.hear("filled")
        self.clear(victims)
        return {"requeue": starts}

    def rate(self, submit_all: Callable[[], object]) -> list[float]:
        began = time.time()
        with ThreadPoolExecutor() as pool:
            submitted = pool.submit(submit_all)
            last = max(self.hear("start") for _ in range(TASKS))
            submitted.result()
        self.clear([])
        return [TASKS / (last - began)]

    def array(self) -> dict[str, list[float]]:
        return {"array": self.rate(lambda: self.submit("normal", "hello", f"--array=1-{TASKS}"))}

    def submit_in_loops(self, count: int, *options: str) -> None:
        loop = f"for _ in $(seq {count // LOOPS}); do sbatch -p normal {' '.join(options)} hello; done &"
        self.run("bash", "-c", LOOPS * loop + "wait")

    def loops(self) -> dict[str, list[float]]:
        return {"loops": self.rate(lambda: self.submit_in_loops(TASKS))}

    def queue(self) -> dict[str, list[float]]:
        """For the count of writes: each job needs the whole cluster, and ends long before its limit."""
        for _ in range(QUEUED):
            self.submit("normal", "napper", *WHOLE_NODE, f"--nodes={NODES}")
        self.clear([])
        return {}

    def listing(self) -> dict[str, list[float]]:
        """It comes last, and leaves the queue as it is for whoever measures next."""
        if not self.run("squeue", "--noheader"):
            self.fill("normal", "filler", NODES)
            self.submit_in_loops(LISTED, "--cpus-per-task=32", "--time=60")
        assert len(self.run("squeue", "--noheader", "--states=PENDING").splitlines()) == LISTED

        def time_of(command: str) -> float:
            time.sleep(random.uniform(0.1, 0.5))
            began = time.perf_counter()
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            return time.perf_counter() - began

        return {name: [time_of(name) for _ in range(self.samples // 2)] for name in ("squeue", "sinfo")}


def memory_of(pid: int) -> float:
    """Resident, in megabytes."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_seconds_of(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        Path(scratch).chmod(0o755)
        print(json.dumps(getattr(Bench(Path(scratch) / "jobs", int(sys.argv[1])), sys.argv[2])()))

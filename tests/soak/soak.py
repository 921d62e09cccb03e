"""Every job keeps a ledger, which must show that it ran as its user and to its end, that no attempt began
twice or overlapped the next, and that it started again only when it was preempted or its supervisor was
killed. The history must agree. The operator is spared in the second half, and a quarter of the agents
throughout, to see that their memory and descriptors do not grow.
"""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from typing import Callable

from harness.api import Json
from harness.guest import guest
from harness.job import KIND
from harness.people import Campus, campus_cluster
from harness.processes import text_of
from harness.shell import administrator
from harness.waiting import wait_for
from havoc import Havoc, PatientApi
from ladder import Ladder

ROUNDS = 10
PEOPLE = ("ada", "j.smith", "bo")
STATES = {"Succeeded": "COMPLETED", "Failed": "NODE_FAIL"}

# Its arguments are its ledger, and a word for each step of its work.
WORK = """#!/bin/sh
ledger=$1
shift
note() { echo $GIVEWAY_ATTEMPT $GIVEWAY_NODE_RANK $(id -u) $1 >> $ledger; }
note start
for step; do sleep 0.4; note work; done
note end
"""


def name_of(job: Json) -> str:
    return str(job["spec"].get("displayName", job["metadata"]["name"]))


def complaint_about(job: Json, uid: int, ledger: str, states: list[str], supervisors_killed: int) -> str:
    """`states` are those of its attempts in the history."""
    status = job["status"]
    words = [line.split() for line in ledger.splitlines()]
    lines = [(int(attempt), int(rank), word) for attempt, rank, _, word in words]
    attempts = [attempt for attempt, _, _ in lines]
    starts = [line for line in lines if line[2] == "start"]
    if any(int(line[2]) != uid for line in words):
        return "it ran as another user"
    if attempts != sorted(attempts):
        return "two of its attempts ran at once"
    if len(starts) != len(set(starts)):
        return "one of its attempts began twice"
    if max([status["attempt"], *attempts]) > 1 + status.get("preemptions", 0) + supervisors_killed:
        return "it started again for no reason"
    if status["phase"] != "Succeeded":
        excused = supervisors_killed and status["reason"] == "NodeLost" and job["spec"]["tier"] != "scavenger"
        if not excused:
            return f"it ended as {status['phase']}"
    elif not all((status["attempt"], rank, "end") in lines for rank in range(len(status["nodes"]))):
        return "it is said to have succeeded, and did not reach its end"
    if (len(states) != status["attempt"] or states[-1] != STATES[status["phase"]]
            or not set(states[:-1]) <= {"REQUEUED", "NODE_FAIL"}):
        return f"the history has {states}"
    return ""


class Soak:
    def __init__(self, campus: Campus, dice: random.Random) -> None:
        self.campus = campus
        self.dice = dice
        self.havoc = Havoc(campus.cluster, random.Random(dice.random()))
        self.shells = {name: campus.login(name) for name in PEOPLE}
        self.uids: dict[str, int] = {}  # by job
        self.finished: list[Json] = []
        campus.folder.chmod(0o1777)
        self.work = campus.folder / "work"
        self.work.write_text(WORK)
        self.work.chmod(0o755)

    def submit(self, name: str, pool: ThreadPoolExecutor) -> Future[object]:
        """A quarter come by the API server, and the others by sbatch on the login node."""
        command = [str(self.work), f"{self.campus.folder}/{name}.ledger", *"x" * self.dice.randint(0, 8)]
        tier = self.dice.choice(["scavenger", "scavenger", "stateful", "normal", "high"])
        nodes, cpus = self.dice.choice([1, 1, 1, 2]), self.dice.randint(1, 2)
        if person := self.dice.choice(["", *PEOPLE]):
            self.uids[name] = self.campus.database.uids[person]
            return pool.submit(self.shells[person], f"sbatch -J {name} -p compute -q {tier} -N{nodes} "
                               f"-c{cpus} -o /dev/null --wrap 'srun {' '.join(command)}'")
        self.uids[name] = self.campus.cluster.uid
        return pool.submit(self.campus.submit, name, command=command, tier=tier, nodes=nodes, cpus=cpus,
                           pools=["compute"], output="/dev/null")

    def play_round(self, numbers: range, climbing: Future[None]) -> None:
        def wait_in_havoc(what: str, condition: Callable[[], object]) -> None:
            def holds() -> object:
                assert not climbing.done(), climbing.result()
                self.havoc.strike_when_due()
                time.sleep(0.4)
                return condition()

            wait_for(holds, what)

        def jobs() -> list[Json]:
            return [job for job in self.campus.api.items(KIND) if name_of(job) in self.uids]

        names = [f"job-{number}" for number in numbers]
        with ThreadPoolExecutor(2) as pool:
            submissions = [self.submit(name, pool) for name in names]
            wait_in_havoc("the submissions", lambda: all(each.done() for each in submissions))
        for submission in submissions:
            submission.result()
        wait_in_havoc("the jobs to end",
                      lambda: all("completionTime" in job.get("status", {}) for job in jobs()))
        ended = jobs()
        assert sorted(map(name_of, ended)) == sorted(names), "a job is missing, or is there twice"
        self.finished += ended
        for job in ended:
            self.campus.api.delete(KIND, job["metadata"]["name"], job["metadata"]["namespace"])
        wait_for(lambda: not self.havoc.runs(), "the nodes to forget their runs")

    def check_jobs(self) -> Counter[str]:
        states = defaultdict(list)
        history = administrator(self.campus)("sacct -a -X -D -n -P -S now-1days -o JobName,State")
        for name, state in (line.split("|") for line in history.splitlines()):
            states[name].append(state)
        totals: Counter[str] = Counter()
        for job in self.finished:
            name, status = name_of(job), job["status"]
            ledger = text_of(self.campus.folder / f"{name}.ledger")
            complaint = complaint_about(job, self.uids[name], ledger, states[name],
                                        self.havoc.orphaned[job["metadata"]["uid"]])
            assert not complaint, f"{name}: {complaint}; its status was {status}, and its ledger:\n{ledger}"
            totals.update({status["phase"].lower(): 1, "preemptions": status.get("preemptions", 0)})
        return totals

    def play(self, jobs: int, climbing: Future[None]) -> None:
        for number in range(ROUNDS):
            if number == ROUNDS // 2:
                self.havoc.spared.append("operator")
            self.play_round(range(jobs * number // ROUNDS, jobs * (number + 1) // ROUNDS), climbing)
            if number == ROUNDS // 2:
                self.havoc.note_footprints()
            say(f"{len(self.finished)} of {jobs} jobs are in order: {listed(self.check_jobs())}; "
                f"killed: {listed(self.havoc.kills)}")
        for change in self.havoc.check_growth():
            say(change)


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))


def say(text: str) -> None:
    print(f"soak: {text}", file=sys.stderr)


def run_soak(campus: Campus, jobs: int, dice: random.Random) -> None:
    with tempfile.TemporaryDirectory() as folder, guest(campus.cluster, Path(folder)) as machine:
        ladder = Ladder(campus, machine, random.Random(dice.random()))
        is_over = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            climbing = pool.submit(ladder.climb_until, is_over)
            try:
                Soak(campus, dice).play(jobs, climbing)
            finally:
                is_over.set()
        climbing.result()
    say(f"came back intact from: {listed(ladder.climbs)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak")
    parser.add_argument("--nodes", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    options = parser.parse_args()
    if options.nodes < 2 or options.jobs < ROUNDS:
        parser.error(f"it needs at least 2 nodes and {ROUNDS} jobs")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began = time.monotonic()
    say(f"seed {options.seed}")
    with campus_cluster("--nodes", str(options.nodes), "--cpus", "2") as (cluster, database):
        cluster.api = PatientApi(cluster.directory / "secrets")
        try:
            with (cluster.directory / "logs/guest.log").open("w") as console, redirect_stdout(console):
                run_soak(Campus(cluster, database), options.jobs, random.Random(options.seed))
        except Exception:
            kept = tempfile.mkdtemp(prefix="giveway-soak-")
            shutil.copytree(cluster.directory / "logs", kept, dirs_exist_ok=True)
            say(f"failed; the logs are in {kept}")
            raise
    say(f"passed after {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()

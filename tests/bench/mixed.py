"""The core on a mixed queue: the simulator's CPU time for each job, as cluster and queue grow together."""

import argparse
import json
import random
import resource
import subprocess
from typing import Any, Iterator, NamedTuple

from harness.cluster import PROGRAMS

CPUS = 32
JOBS_FOR_A_NODE = 20
LOAD = 1.1
MOST_GROWTH = 2  # for ten times the nodes
TIERS = {"scavenger": 25, "stateful": 15, "normal": 55, "high": 5}
WIDTHS = {1: 88, 2: 6, 4: 4, 8: 2}
SIZES = (1, 1, 2, 4, 4, 6, 8, 8, 12, 16, 24, 32)
MEBIBYTES_FOR_A_CPU = (500, 1000, 1500, 2000, 3000, 4000)
LIMITS_IN_MINUTES = (10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 360, 480, 720, 1440)

Json = dict[str, Any]


class Job(NamedTuple):
    account: int
    tier: str
    nodes: int
    cpus: int
    mebibytes: int
    minutes: int
    seconds_used: int


def draw_job(dice: random.Random, accounts: int) -> Job:
    (tier,) = dice.choices(list(TIERS), list(TIERS.values()))
    (nodes,) = dice.choices(list(WIDTHS), list(WIDTHS.values()))
    cpus = dice.choice(SIZES) if nodes == 1 else CPUS
    minutes = dice.choice(LIMITS_IN_MINUTES)
    account = int(accounts * dice.random() ** 2)  # a few submit most
    return Job(account, tier, nodes, cpus, cpus * dice.choice(MEBIBYTES_FOR_A_CPU), minutes,
               round(60 * minutes * dice.uniform(0.05, 0.95)))


def site(nodes: int, accounts: int) -> Iterator[Json]:
    """A fifth of the accounts have a floor, and a tenth of the nodes an owner."""
    for number in range(accounts):
        member = {"namespace": f"group-{number}", "uid": 2000 + number, "gid": 2000}
        floor = {"floor": {"cpus": 2 * CPUS}} if number % 5 == 1 else {}
        yield {"kind": "Account", "metadata": {"name": f"group-{number}"},
               "spec": {"members": [member], "shares": number % 4 + 1, **floor}}
    for number in range(nodes):
        owner = {"owners": [f"group-{(2 + 5 * (number // 20)) % accounts}"]} if number % 10 == 0 else {}
        yield {"kind": "ComputeNode", "metadata": {"name": f"node-{number}"}, "spec": owner,
               "status": {"capacity": {"cpus": CPUS, "memory": "128Gi"}}}


def queue(dice: random.Random, nodes: int, accounts: int) -> Iterator[Json]:
    """A quarter of the jobs wait from the start, and the rest come faster than they can run."""
    jobs = [draw_job(dice, accounts) for _ in range(nodes * JOBS_FOR_A_NODE)]
    mean_work = sum(job.nodes * job.cpus * job.seconds_used for job in jobs) / len(jobs)
    second = 0.0
    for number, job in enumerate(jobs):
        if 4 * number >= len(jobs):
            second += dice.expovariate(LOAD * nodes * CPUS / mean_work)
        timing = {"giveway.dev/simulate-at": f"{second:.0f}s",
                  "giveway.dev/simulate-runtime": f"{job.seconds_used}s"}
        metadata = {"name": f"job-{number}", "namespace": f"group-{job.account}", "annotations": timing}
        yield {"kind": "PreemptibleJob", "metadata": metadata,
               "spec": {"tier": job.tier, "nodes": job.nodes, "timeLimit": f"{job.minutes}m",
                        "resources": {"cpus": job.cpus, "memory": f"{job.mebibytes}Mi"}}}


def cpu_seconds_for_a_job(nodes: int, seed: int) -> float:
    accounts = max(4, nodes // 5)
    objects = [*site(nodes, accounts), *queue(random.Random(seed), nodes, accounts)]
    scenario = "\n---\n".join(json.dumps({"apiVersion": "giveway.dev/v1", **each}) for each in objects)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([PROGRAMS / "giveway", "simulate", "-f", "-"], input=scenario, text=True, check=True,
                   stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / (nodes * JOBS_FOR_A_NODE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--nodes", type=int, nargs="+", default=[20, 200, 2000], help="in steps of ten")
    options = parser.parse_args()
    for seed in range(1, options.seeds + 1):
        smaller = None
        for nodes in options.nodes:
            cost = cpu_seconds_for_a_job(nodes, seed)
            line = f"seed {seed}, {nodes:5} nodes: {1000 * cost:5.2f} ms a job"
            if smaller:
                verdict = "met" if cost <= MOST_GROWTH * smaller else "missed"
                line += f", {cost / smaller:.2f} times as much; the target of {MOST_GROWTH} is {verdict}"
            print(line, flush=True)
            smaller = cost


if __name__ == "__main__":
    main()

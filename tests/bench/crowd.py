"""A long queue and many agents, through the real API server."""

import argparse
import asyncio
import itertools
import json
import random
import statistics
import sys
import time
from typing import Any, Callable, Iterable

from floor import writes_so_far
from harness.api import Json, manifest, path_of
from harness.cluster import Cluster, local_cluster, public_folder
from measures import cpu_seconds_of, memory_of
from stand_ins import CAPACITY, StandIns

KIND = "PreemptibleJob"
EVERYTHING = ("preemptiblejobs", "computenodes", "accounts", "jobtiers", "reservations", "events",
              "configmaps", "computepools", "licenses")
IDLE_SECONDS = 30


async def until(condition: Callable[[], Any], pace: float = 0.005) -> None:
    async with asyncio.timeout(1200):
        while not await asyncio.to_thread(condition):
            await asyncio.sleep(pace)


def store_jobs(cluster: Cluster, names: Iterable[str], spec: Json, namespace: str) -> tuple[str, float]:
    """Returns the last job, and when it was sent."""
    connection = cluster.api.connect()
    connection.connect()
    for name in names:
        text = json.dumps(manifest(KIND, name, spec))
        sent = time.monotonic()
        connection.request("POST", path_of(KIND, namespace=namespace), text,
                           {"Content-Type": "application/json"})
        response = connection.getresponse()
        assert response.status == 201, response.read()
        response.read()
    connection.close()
    return name, sent


class Crowd:
    def __init__(self, cluster: Cluster, agents: StandIns, samples: int) -> None:
        self.cluster = cluster
        self.agents = agents
        self.samples = samples
        self.numbers = itertools.count()

    def submit(self, tier: str, count: int) -> tuple[str, float]:
        names = (f"job-{number}" for number in itertools.islice(self.numbers, count))
        spec = {"tier": tier, "command": ["true"], "resources": {"cpus": CAPACITY["cpus"]}}
        return store_jobs(self.cluster, names, spec, "default")

    async def preemption(self) -> str:
        delays = []
        for _ in range(self.samples):
            await asyncio.sleep(random.uniform(0.1, 0.4))
            name, sent = await asyncio.to_thread(self.submit, "high", 1)
            await until(lambda: name in self.agents.started, pace=0.05)
            delays.append(self.agents.started[name] - sent)
            await asyncio.to_thread(self.cluster.api.delete, KIND, name, "default")
        return f"{statistics.median(delays) * 1000:.1f} ms (max {max(delays) * 1000:.0f})"

    async def quiet(self) -> None:
        counts: list[float] = []

        def writes_have_stopped() -> bool:
            counts.append(writes_so_far(self.cluster, EVERYTHING))
            return len(counts) > 1 and counts[-1] == counts[-2]

        await until(writes_have_stopped, pace=3)

    async def describe_idling(self) -> None:
        operator = self.cluster.pid_of("operator")
        writes, cpu = writes_so_far(self.cluster, EVERYTHING), cpu_seconds_of(operator)
        await asyncio.sleep(IDLE_SECONDS)
        share = (cpu_seconds_of(operator) - cpu) / IDLE_SECONDS
        writes = writes_so_far(self.cluster, EVERYTHING) - writes
        report(f"idle for {IDLE_SECONDS} s",
               f"{writes:.0f} writes beside the Lease, {share:.2%} of a core, {memory_of(operator):.0f} MB")

    async def describe_changes(self) -> None:
        """The operator answers its probe on the loop that also serves the Lease and the agents."""
        longest = 0.0
        for kind, name, spec in [("ComputeNode", "n0000", {"drain": True}),
                                 ("Account", "default", {"shares": 2}),
                                 ("JobTier", "scavenger", {"gracePeriod": "20s"})]:
            await asyncio.to_thread(self.cluster.api.patch, kind, name, {"spec": spec})
            for _ in range(300):
                began = time.monotonic()
                await asyncio.to_thread(self.cluster.probe, "/readyz")
                longest = max(longest, time.monotonic() - began)
                await asyncio.sleep(0.01)
        report("the slowest answer while a node, an account and a tier change", f"{longest * 1000:.0f} ms")

    async def describe_takeover(self, nodes: int) -> None:
        await asyncio.to_thread(self.cluster.kill, "operator")
        await until(lambda: not self.agents.informed)
        began = time.monotonic()
        await asyncio.to_thread(self.cluster.start, "operator")
        await until(lambda: len(self.agents.informed) == nodes)
        name, _ = await asyncio.to_thread(self.submit, "high", 1)
        await until(lambda: name in self.agents.started, pace=0.05)
        taken = self.agents.started[name] - began
        report("a new operator's start, to its first preemption", f"{taken:.1f} s")


def report(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


async def measure(cluster: Cluster, agents: StandIns, options: argparse.Namespace) -> None:
    crowd = Crowd(cluster, agents, options.samples)
    joining = asyncio.Semaphore(8)
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(agents.serve(f"n{node:04}", joining)) for node in range(options.nodes)]
        await until(lambda: len(agents.informed) == options.nodes)
        await asyncio.to_thread(crowd.submit, "scavenger", options.nodes)
        await until(lambda: len(agents.started) == options.nodes)
        await crowd.quiet()
        print(f"| {options.nodes} full nodes | |\n|---|---|")
        report("a preemption, empty queue", await crowd.preemption())

        print(f"storing {options.jobs} jobs", file=sys.stderr)
        quarter = options.jobs // 4
        await asyncio.gather(*(asyncio.to_thread(crowd.submit, "scavenger", quarter) for _ in range(4)))
        await crowd.quiet()
        report(f"a preemption, {options.jobs} waiting", await crowd.preemption())
        sampling = asyncio.create_task(crowd.preemption())
        while not sampling.done():
            await asyncio.to_thread(crowd.submit, "scavenger", 200)
        report("the same, while one client submits as fast as it can", sampling.result())
        await crowd.quiet()
        await crowd.describe_idling()
        await crowd.describe_changes()
        await crowd.describe_takeover(options.nodes)
        for task in tasks:
            task.cancel()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench crowd", description=__doc__)
    parser.add_argument("--nodes", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=20_000)
    parser.add_argument("--samples", type=int, default=50)
    options = parser.parse_args()
    with local_cluster("--nodes", "1") as cluster, public_folder() as folder:
        cluster.stop("node-01")
        cluster.api.delete("ComputeNode", "node-01")
        asyncio.run(measure(cluster, StandIns(cluster, folder), options))


if __name__ == "__main__":
    main()

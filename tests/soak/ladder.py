"""Sends jobs down the ladder and up again, in a guest with swap and CRIU. They must come back intact."""

import random
import threading
import time
from collections import Counter

from harness.guest import Guest
from harness.memory import Bench, MemoryUser, mebibytes
from harness.site import Site
from harness.waiting import wait_for

NODE = "ladder"
FLAGS = ("--cpus=4 --memory=400Mi --swap=260Mi --cgroup=/giveway --pool=guest "
         "--checkpoint-dir=/disk/dumps --checkpoint-size=150Mi")

# What the victim fills and is, and how much the urgent job asks for.
RUNGS = {
    "freeze": ("heap 40", {"tier": "stateful"}, "200Mi"),
    "swap": ("heap 180", {"tier": "stateful"}, "300Mi"),
    "dump": ("heap 40 shm 10", {"tier": "scavenger", "checkpoint": True}, "400Mi"),
}


def rung_of(victim: MemoryUser) -> str:
    task = victim.task
    if "dump" in task:
        return "dump"
    assert task["phase"] == "Suspended", f"{victim.job.name} has not given way: {task}"
    return "swap" if mebibytes(task["parts"][0].get("keep", "400Mi")) <= 100 else "freeze"


class Ladder:
    def __init__(self, site: Site, machine: Guest, dice: random.Random) -> None:
        self.machine = machine
        self.dice = dice
        self.climbs: Counter[str] = Counter()
        machine("mkswap /dev/vdb && swapon /dev/vdb")
        machine.start_agent(NODE, FLAGS)
        self.bench = Bench(site, machine)

    def climb_until(self, is_over: threading.Event) -> None:
        while not is_over.is_set():
            for rung in RUNGS:
                self._climb(rung, f"{rung}-{self.climbs[rung]}")
                self.climbs[rung] += 1

    def _climb(self, rung: str, name: str) -> None:
        fills, spec, urgent_memory = RUNGS[rung]
        victim = self.bench.start(name, fills, cpus=4, memory="380Mi", pools=["guest"], **spec)
        urgent = self.bench.submit(f"for-{name}", tier="high", cpus=4, memory=urgent_memory, pools=["guest"])
        if self.dice.random() < 0.5:
            time.sleep(self.dice.uniform(0, 3))
            self.machine.kill_agent(NODE)
            self.machine.start_agent(NODE, FLAGS, waits=False)
        urgent.wait_until_it_says("tick 1")
        assert rung_of(victim) == rung, f"{name} has taken another rung: {victim.job.status}"
        urgent.finish()
        assert not victim.finish().get("lostCpuSeconds"), f"{name} has lost work"
        wait_for(lambda: self.machine("ls /disk/dumps").split() == ["id"], "the dump to be removed")

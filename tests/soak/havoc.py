"""Kills a cluster's parts at random, and starts them again."""

import http.client
import json
import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.api import Api, Json
from harness.cluster import Cluster
from harness.waiting import wait_for

# What allocators and the operator's pool of connections may add without a leak.
SPARE_KIB = {"operator": 8192, "node": 512}
SPARE_DESCRIPTORS = {"operator": 16, "node": 1}


class PatientApi(Api):
    """Waits out a restart of the API server."""

    def request(self, method: str, path: str, body: Any = None, tolerate: int | tuple[int, ...] = ()) -> Json:
        codes = tolerate if isinstance(tolerate, tuple) else (tolerate,)

        def answers() -> list[Json]:
            nonlocal codes
            try:
                return [Api.request(self, method, path, body, codes)]
            except (OSError, http.client.HTTPException):
                codes = (*codes, 409)  # it may have been stored
            except AssertionError as refusal:
                if not any(f'"code":{code}' in str(refusal) for code in (429, 500, 503)):
                    raise
            return []

        return wait_for(answers, "the API server")[0]


class Havoc:
    def __init__(self, cluster: Cluster, dice: random.Random) -> None:
        self.cluster = cluster
        self.dice = dice
        self.spared = cluster.nodes[:max(len(cluster.nodes) // 4, 1)]
        self.kills: Counter[str] = Counter()
        self.orphaned: Counter[str] = Counter()  # supervisors that were killed, by their job's uid
        self._next_kill = time.monotonic()
        self._footprints: dict[str, tuple[int, int]] = {}

    def runs(self) -> list[Path]:
        return sorted(self.cluster.directory.glob("nodes/*/runs/*.*"))

    def strike_when_due(self) -> None:
        if time.monotonic() < self._next_kill:
            return
        odds = {"agent": 8, "supervisor": 4, "login-01": 1, "apiserver": 1,
                "operator": 0 if "operator" in self.spared else 4}
        [victim] = self.dice.choices(list(odds), list(odds.values()))
        if victim == "supervisor":
            if not self._kill_a_supervisor():
                return
        else:
            agents = [node for node in self.cluster.nodes if node not in self.spared]
            part = self.dice.choice(agents) if victim == "agent" else victim
            self.cluster.kill(part)
            self.cluster.start(part)
        self.kills[victim] += 1
        self._next_kill = time.monotonic() + self.dice.uniform(0.5, 3)

    def _kill_a_supervisor(self) -> bool:
        with suppress(IndexError, FileNotFoundError, ProcessLookupError, json.JSONDecodeError):
            run = self.dice.choice(self.runs())
            pid = json.loads((run / "status.json").read_text())["supervisor"]
            if bytes(run.parents[1]) + b"\0" in Path(f"/proc/{pid}/cmdline").read_bytes():
                os.kill(pid, signal.SIGKILL)
                self.orphaned[run.name.partition(".")[0]] += 1
                return True
        return False

    def _footprint(self, part: str) -> tuple[int, int]:
        """Its own memory in KiB, and its descriptors."""
        process = Path(f"/proc/{self.cluster.pid_of(part)}")
        memory = (process / "status").read_text().partition("RssAnon:")[2].split()[0]
        return int(memory), len(os.listdir(process / "fd"))

    def note_footprints(self) -> None:
        self._footprints = {part: self._footprint(part) for part in self.spared}

    def check_growth(self) -> list[str]:
        changes = []
        for part, (memory, descriptors) in self._footprints.items():
            memory_now, descriptors_now = self._footprint(part)
            changes.append(f"{part}: {memory} to {memory_now} KiB, "
                           f"{descriptors} to {descriptors_now} descriptors")
            kind = part.partition("-")[0]
            assert memory_now - memory <= SPARE_KIB[kind], f"growth of {changes[-1]}"
            assert descriptors_now - descriptors <= SPARE_DESCRIPTORS[kind], f"growth of {changes[-1]}"
        return changes

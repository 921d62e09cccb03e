"""Jobs that run tests/programs/memory_user, on this machine or in a guest."""

import re
import shlex
import shutil
import subprocess
from typing import Any, Callable

from harness.api import Json
from harness.guest import MEMORY_USER, Guest
from harness.job import Job
from harness.site import Site
from harness.waiting import wait_for

MEBIBYTE = 1 << 20


def mebibytes(quantity: object) -> float:
    digits, unit = re.findall(r"(\d+)(\w*)", str(quantity))[0]
    return int(digits) * {"": 1, "k": 1000, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30}[unit] / MEBIBYTE


class MemoryUser:
    def __init__(self, job: Job, shell: Callable[[str], str], folder: str) -> None:
        self.job = job
        self._shell = lambda line: shell(f"cd {folder} && {line}")
        self._output = f"{job.name}.out"

    @property
    def task(self) -> Json:
        return dict(self.job.status.get("tasks", [{}])[0])

    def said(self, text: str) -> int:
        """How many lines of its output are this text."""
        return int(self._shell(f"cat {self._output} 2>/dev/null | grep -cx {shlex.quote(text)}; true"))

    def wait_until_it_says(self, text: str, times: int = 1) -> None:
        wait_for(lambda: self.said(text) >= times, f"{self.job.name} to say {text}")

    def ticks(self) -> list[int]:
        return [int(tick) for tick in self._shell(f"sed -n 's/^tick //p' {self._output}").split()]

    def wait_for_ticks(self) -> None:
        before = self.said("tick .*")
        self.wait_until_it_says("tick .*", before + 2)

    def tell(self, commands: str) -> None:
        inbox = f"{self.job.name}.do"
        self._shell(f"echo {commands} > {inbox}.new && chmod 644 {inbox}.new && mv {inbox}.new {inbox}")

    def finish(self, attempt: int = 1) -> Json:
        """Its memory must be intact, and its output must count from 1 with no gap and no repetition."""
        self.tell("exit")
        status = self.job.wait("Succeeded", attempt=attempt)
        ticks = self.ticks()
        assert ticks == list(range(1, len(ticks) + 1)) and self.said("intact .*") > 0
        return status


class Bench:
    """Submits such jobs to one site."""

    def __init__(self, site: Site, guest: Guest | None = None) -> None:
        self.site = site
        self.shell: Callable[[str], str] = guest or self._run_here
        self.folder = "/disk/work" if guest else str(site.folder)
        self.program = "memory_user" if guest else shutil.copy(MEMORY_USER, site.folder)
        self.shell(f"mkdir -p {self.folder} && chown {site.cluster.uid} {self.folder}")

    @staticmethod
    def _run_here(line: str) -> str:
        return subprocess.run(["sh", "-c", line], check=True, capture_output=True, text=True).stdout

    def submit(self, name: str, fills: str = "", first: str = "", **spec: Any) -> MemoryUser:
        """`first` is shell that runs before the program."""
        script = f"#!/bin/sh\n{first}\n{self.program} {fills}\n"
        job = self.site.submit(name, script=script, workingDir=self.folder, output=f"{name}.out", **spec)
        return MemoryUser(job, self.shell, self.folder)

    def start(self, name: str, fills: str = "", first: str = "", **spec: Any) -> MemoryUser:
        user = self.submit(name, fills, first, **spec)
        user.wait_until_it_says("tick 1")
        return user

    def gauge(self, metric: str, **labels: str) -> float:
        """In MiB."""
        return self.site.cluster.metrics().total(f"giveway_{metric}_bytes", **labels) / MEBIBYTE

    def wait_for_use(self, node: str, least: int) -> None:
        wait_for(lambda: self.gauge("node_used_memory", node=node) >= least,
                 f"{node} to report {least}Mi in use")

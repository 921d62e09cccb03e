"""What one test does to a cluster, as its users and its administrator, and how that is undone."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any

import yaml

from harness.api import Json
from harness.cluster import EXAMPLES, Cluster, last_lines
from harness.job import COUNT, KIND, Job
from harness.processes import is_alive, text_of
from harness.waiting import wait_for

STANDARD_TIERS = ("scavenger", "stateful", "normal", "high")
RESOURCES = ("cpus", "memory", "gpus", "gpuType", "extra")
NODE_LABEL = "test.giveway.dev/node"
AS_IT_JOINED = {"metadata": {"labels": None, "annotations": None}, "spec": None}


class Site:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.api = cluster.api
        self.folder = Path(tempfile.mkdtemp(dir=cluster.home, prefix="test-"))
        os.chown(self.folder, cluster.uid, cluster.gid)
        self._jobs: list[Job] = []
        for node in cluster.nodes:
            self.api.patch("ComputeNode", node, {"metadata": {"labels": {NODE_LABEL: node}}})

    def submit(self, name: str, shell: str = COUNT, *, user: str = "default", on: str = "",
               **spec: Any) -> Job:
        """`shell` runs on every node. The fields of resources go there, and the rest into spec."""
        spec["resources"] = {key: spec.pop(key) for key in RESOURCES if key in spec}
        spec.setdefault("workingDir", str(self.folder))
        if "script" not in spec:
            spec.setdefault("command", ["sh", "-c", shell])
        if on:
            spec["nodeSelector"] = {NODE_LABEL: on}
        self.api.create(KIND, name, spec, namespace=user)
        self._jobs.append(Job(self.api, name, user, self.folder))
        return self._jobs[-1]

    def start(self, name: str, shell: str = COUNT, **options: Any) -> Job:
        """Submits a job that counts, and waits until it does so on all of its nodes."""
        job = self.submit(name, shell, **options)
        for rank in range(options.get("nodes", 1)):
            job.pid(rank=rank)
        return job

    def read(self, name: str) -> str:
        return text_of(self.folder / name)

    def add_tier(self, name: str, **spec: Any) -> None:
        self.api.create("JobTier", name, spec)

    def add_account(self, name: str, groups: tuple[int, ...] = (), **spec: Any) -> None:
        """Its one member has a namespace of the same name, to be passed to `submit` as `user`."""
        self.api.ensure_namespace(name)
        member = {"namespace": name, "uid": self.cluster.uid, "gid": self.cluster.gid, "groups": groups}
        self.api.create("Account", name, {"members": [{**member, "home": str(self.folder)}], **spec})

    def reserve(self, name: str, **spec: Any) -> None:
        self.api.create("Reservation", name, spec)
        self.settle()

    def configure_node(self, name: str, **spec: Any) -> None:
        self.api.patch("ComputeNode", name, {"spec": spec})
        self.settle()

    def settle(self) -> None:
        """Makes a round trip through the operator, for changes that it acknowledges in no other way."""
        probe = self.submit("round-trip", hold=True)
        probe.wait("Pending", reason="Held")
        self._jobs.pop().delete()

    def apply_example(self, path: str, **overrides: Any) -> list[Job]:
        """Returns the example's jobs in order. `overrides` go into the spec of each."""
        documents = list(yaml.safe_load_all((EXAMPLES / path).read_text()))
        jobs = [document for document in documents if document["kind"] == KIND]
        # Each kind has its own watch, so a job could otherwise overtake the rule that it is meant to meet.
        if rules := [document for document in documents if document["kind"] != KIND]:
            self._apply(rules)
            self.settle()
        self._apply([{**job, "spec": {**job["spec"], **overrides}} for job in jobs])
        names = [(job["metadata"]["name"], job["metadata"].get("namespace", "default")) for job in jobs]
        self._jobs += [Job(self.api, name, namespace, self.cluster.home) for name, namespace in names]
        return self._jobs[-len(jobs):]

    def _apply(self, documents: list[Json]) -> None:
        self.cluster.kubectl("apply", "--filename", "-", stdin=yaml.safe_dump_all(documents))

    def describe(self) -> str:
        sections = [f"{job.name}: {job.status}\n{last_lines(job.output)}" for job in self._jobs]
        return "\n".join([*sections, f"files: {sorted(file.name for file in self.folder.iterdir())}"])

    def clean_up(self, keeping: tuple[str, ...] = ()) -> None:
        """`keeping` are nodes that a longer-lived fixture has added."""
        (self.folder / "release-all").touch()
        for part in ["apiserver", "operator", *self.cluster.nodes, *self.cluster.login_nodes]:
            if not is_alive(self.cluster.pid_of(part)):
                self.cluster.start(part)
        kept = {"JobTier": STANDARD_TIERS, "Account": ("default",),
                "ComputeNode": (*self.cluster.nodes, *self.cluster.login_nodes, *keeping)}
        for kind in (KIND, "Reservation", "ComputePool", "License", "Account", "JobTier", "ComputeNode"):
            for item in self.api.items(kind):
                name = item["metadata"]["name"]
                if name not in kept.get(kind, ()):
                    self.api.delete(kind, name, item["metadata"].get("namespace", ""))
                elif name in keeping:
                    self.api.patch(kind, name, {"spec": {"drain": False, "checkpoint": None}})
                elif name in self.cluster.nodes:
                    self.api.patch(kind, name, AS_IT_JOINED)
        wait_for(self._is_idle, "the deleted jobs to free their room")

    def _is_idle(self) -> bool:
        return self.cluster.metrics().total("giveway_cluster_utilization_ratio") == 0


def numbers_after(words: str, text: str) -> list[int]:
    return [int(number) for number in re.findall(rf"{words} (\d+)", text)]

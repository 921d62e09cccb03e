"""The main job from end to end: 20 full nodes, one preemption, and what kubectl and /metrics say of it."""

import re
import sys
from typing import Iterator

import pytest

from harness.cluster import EXAMPLES, local_cluster
from harness.job import Job
from harness.processes import is_alive
from harness.shell import administrator, sbatch
from harness.site import Site
from harness.waiting import wait_for

# Each task looks through its half of 1,000 readings. It stops halfway until the test lets it go on.
DETECTOR = """
import os, time
task, tasks = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
for reading in range(task, 1000, tasks):
    if reading * 7919 % 101 > 95:
        print("fire at", reading, flush=True)
    if reading // tasks == 250:
        print("halfway", flush=True)
        while not os.path.exists("release-all"):
            time.sleep(0.2)
"""
CONDA = f'#!/bin/sh\n[ "$1 $2 $3 $4" = "run -n fires3.7 python" ] && exec {sys.executable} "$5"\n'


@pytest.fixture
def twenty_nodes() -> Iterator[Site]:
    with local_cluster() as cluster:
        yield Site(cluster)


def processes_of(scavenger: Job, attempt: int) -> dict[str, int]:
    """Waits for both parts to announce themselves, and returns their process ids by node."""
    def both() -> dict[str, int]:
        found = re.findall(rf"attempt {attempt} on (\S+) as process (\d+)", scavenger.output)
        return {node: int(pid) for node, pid in found} if len(found) == 2 else {}

    return wait_for(both, f"attempt {attempt} of {scavenger.name} to run on two nodes")


def test_one_scavenger_gives_way_and_comes_back(twenty_nodes: Site) -> None:
    cluster = twenty_nodes.cluster
    scavengers = twenty_nodes.apply_example("scavengers.yaml")
    processes = {job.name: processes_of(job, attempt=1) for job in scavengers}
    assert sorted(node for parts in processes.values() for node in parts) == cluster.nodes
    assert len(cluster.nodes) == 20
    wait_for(lambda: cluster.metrics().total("giveway_cluster_utilization_ratio", resource="cpu") == 1)
    # It would get the victim's nodes if the victim lost its place in the queue.
    younger = twenty_nodes.submit("younger", tier="scavenger", nodes=2, cpus=32)

    [urgent] = twenty_nodes.apply_example("urgent.yaml")
    urgent.wait_for_output("running on")
    [victim] = [job for job in scavengers if job.status.get("preemptions")]
    stopped = processes.pop(victim.name)
    assert not is_alive(stopped[urgent.status["nodes"][0]])
    victim.wait("Pending", reason="Preempted", preemptedBy="default/urgent")
    assert re.search(r"scavenger +Pending +Preempted", cluster.kubectl("get", "pjob", victim.name))
    assert not any(map(is_alive, stopped.values()))
    assert set(re.findall(r"SIGTERM on (\S+)", victim.output)) == stopped.keys()

    cluster.kubectl("wait", "--for=condition=Complete", "--timeout=120s", "pjob/urgent")
    assert urgent.output.endswith("done\n")
    assert all(map(is_alive, processes_of(victim, attempt=2).values()))
    victim.wait("Running", attempt=2, preemptions=1)
    assert "urgent" in victim.output_of_attempt(1)
    assert not younger.has_started
    assert all(is_alive(pid) for parts in processes.values() for pid in parts.values())

    urgent.wait_for_event("Preempting")
    victim.wait_for_event("Preempted")
    victim.wait_for_event("Restarted")
    events = cluster.kubectl("describe", "pjob", victim.name).partition("Events:")[2]
    assert re.search("Preempted .*urgent", events)

    metrics = cluster.metrics()
    labels = {"victim_tier": "scavenger", "preemptor_tier": "normal", "action": "Requeue"}
    assert metrics.total("giveway_preemptions_total") == 1
    assert metrics.total("giveway_preemptions_total", **labels) == 1
    assert metrics.total("giveway_preemption_latency_seconds_count") == 1
    assert metrics.total("giveway_job_wait_seconds_count") >= 11
    assert metrics.total("giveway_lost_cpu_seconds_total", tier="scavenger") > 0
    assert "urgent" not in metrics.text and victim.name not in metrics.text
    wait_for(lambda: cluster.metrics().total("giveway_jobs", tier="scavenger", phase="Running") == 10)
    wait_for(lambda: cluster.metrics().total("giveway_node_allocated_cpus") == 20 * 32)


@pytest.mark.needs_root
def test_ten_sbatch_scripts_fill_the_cluster_and_each_has_its_rows_once(twenty_nodes: Site) -> None:
    site = twenty_nodes
    (site.folder / "detector.py").write_text(DETECTOR)
    (site.folder / "conda").write_text(CONDA)
    (site.folder / "conda").chmod(0o755)
    student = administrator(site).with_env(PATH=f"{site.folder}:{site.cluster.env['PATH']}")
    jobs = [sbatch(site, f"--qos=scavenger {EXAMPLES}/sbatch/cpu-detect.sh", student)[1] for _ in range(10)]
    for job in jobs:
        wait_for(lambda: job.output.count("halfway") == 2, f"{job.name} to get halfway")
    assert sorted(node for job in jobs for node in job.status["nodes"]) == site.cluster.nodes

    site.submit("urgent", "true", cpus=32).wait("Succeeded")
    [victim] = [job for job in jobs if job.status.get("preemptions")]
    (site.folder / "release-all").touch()
    fires = [f"fire at {reading}" for reading in range(1000) if reading * 7919 % 101 > 95]
    for job in jobs:
        job.wait("Succeeded", attempt=2 if job is victim else 1)
        assert sorted(job.output.splitlines()) == sorted([*fires, "halfway", "halfway"])
    assert "Preempted by default/urgent" in victim.output_of_attempt(1)

"""What a job is held to on its node: GPUs and memory, and the usage that is reported."""

import pytest

from harness.job import COUNT, Job
from harness.site import Site


def start_with_a_gpu(site: Site, name: str) -> Job:
    return site.start(name, "echo $CUDA_VISIBLE_DEVICES" + COUNT, gpus=1, on="node-01")


def bytes_in(quantity: str | int) -> int:
    factors = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30}
    digits = str(quantity).rstrip("kKMGi")
    return int(digits) * factors[str(quantity).removeprefix(digits)]


def test_a_job_is_told_its_gpus(site: Site) -> None:
    [job] = site.apply_example("hpc/gpus.yaml")
    job.wait("Succeeded")
    assert job.output == "0,1\n"


def test_no_gpu_is_held_twice_even_by_a_frozen_job_or_after_an_agent_restart(site: Site) -> None:
    frozen, running = start_with_a_gpu(site, "frozen"), start_with_a_gpu(site, "running")
    assert {frozen.output, running.output} == {"0\n", "1\n"}
    frozen.patch(suspend=True)
    frozen.wait_until_frozen("SuspendedByUser")
    site.cluster.kill("node-01")
    site.cluster.start("node-01")
    third = site.submit("third", "echo $CUDA_VISIBLE_DEVICES", gpus=1, on="node-01")
    third.wait("Pending", reason="Resources")
    running.finish()
    third.wait("Succeeded")
    assert third.output == running.output


@pytest.mark.needs_root
def test_a_job_over_its_memory_fails_and_harms_no_neighbour(site: Site) -> None:
    neighbours = [site.start(f"on-{node}", on=node) for node in site.cluster.nodes]
    modest, greedy = site.apply_example("hpc/limits.yaml")
    assert "64Mi" in greedy.wait("Failed", reason="OutOfMemory")["message"]
    assert 64 << 20 <= bytes_in(modest.wait("Succeeded")["peakMemory"]) <= 256 << 20
    for neighbour in neighbours:
        neighbour.finish()


def test_cpu_time_reaches_the_status(site: Site) -> None:
    spin = "import time\nwhile time.process_time() < 0.5: pass"
    busy = site.submit("busy", command=["python3", "-c", spin])
    idle = site.submit("idle", "sleep 1")
    assert idle.wait("Succeeded").get("cpuSeconds", 0) < 0.45 <= busy.wait("Succeeded")["cpuSeconds"]

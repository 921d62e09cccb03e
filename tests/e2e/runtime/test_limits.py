"""What an agent finds on its machine, and the limits that it has the kernel enforce."""

import os
import shutil
from pathlib import Path

import pytest

from harness.cluster import public_folder
from harness.images import Image
from harness.job import COUNT
from harness.nodes import DECLARED, cgroup_folder, extra_node
from harness.processes import text_of
from harness.site import Site

pytestmark = pytest.mark.needs_root

CORES = sorted(os.sched_getaffinity(0))[:2]
ON_TWO_CORES = ["taskset", "--cpu-list", ",".join(map(str, CORES))]
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="needs two CPUs")

FORK_UNTIL_REFUSED = """
import os, signal
children = 0
try:
    while children < 100:
        os.fork() or signal.pause()
        children += 1
except BlockingIOError:
    print(children)
"""


@needs_two_cores
def test_jobs_are_pinned_apart_and_a_thawed_one_moves_to_the_cpu_that_is_free(site: Site) -> None:
    with extra_node(site, "real", ["--memory=8Gi"], ON_TWO_CORES) as node:
        assert node.status["capacity"]["cpus"] == 2
        first, second = site.start("first", on="real"), site.start("second", on="real")
        cores = [os.sched_getaffinity(job.pid()) for job in (first, second)]
        assert sorted(map(list, cores)) == [CORES[:1], CORES[1:]]
        os.sched_setaffinity(first.pid(), CORES)
        assert os.sched_getaffinity(first.pid()) == cores[0]

        first.patch(suspend=True)
        first.wait_until_frozen("SuspendedByUser")
        third = site.start("third", on="real")
        assert os.sched_getaffinity(third.pid()) == cores[0]
        second.finish()
        first.patch(suspend=False)
        first.wait_for_ticks()
        assert os.sched_getaffinity(first.pid()) == cores[1]


@needs_two_cores
def test_reserved_cpus_and_memory_are_kept_from_jobs(site: Site) -> None:
    flags = ["--reserve-cpus=1", "--reserve-memory=1Gi", "--memory=3Gi"]
    with extra_node(site, "shared", flags, ON_TWO_CORES) as node:
        assert [node.status["capacity"][name] for name in ("cpus", "memory")] == [1, "2Gi"]
        [core] = os.sched_getaffinity(site.start("modest", on="shared").pid())
        assert core in CORES
        site.submit("large", memory="3Gi", on="shared").wait("Pending", reason="TooLarge")
    with extra_node(site, "bare", ["--reserve-cpus=2"], ON_TWO_CORES, started=False) as node:
        node.launch()
        assert node.process and node.process.wait(timeout=60) == 1
        assert "leave nothing for jobs" in node.log


@needs_two_cores
def test_declared_cpus_are_a_quota(site: Site) -> None:
    pid = site.start("single", cpus=1).pid()
    if version_one := cgroup_folder(pid, "cpu"):
        quota = [text_of(version_one / f"cpu.cfs_{name}_us").strip() for name in ("quota", "period")]
    else:
        quota = text_of(Path(str(cgroup_folder(pid, "")), "cpu.max")).split()
    assert quota == ["100000", "100000"] and os.sched_getaffinity(pid) == os.sched_getaffinity(0)


def test_a_job_cannot_pass_the_limit_on_processes(site: Site) -> None:
    with extra_node(site, "few", [*DECLARED, "--max-processes=10"]):
        job = site.submit("forker", command=["python3", "-c", FORK_UNTIL_REFUSED], on="few")
        job.wait("Succeeded")
        assert job.output == "9\n"


def test_too_little_memory_to_start_is_no_fault_of_the_nodes(site: Site) -> None:
    site.submit("starved", memory="1", on="node-01").wait("Failed", reason="OutOfMemory", attempt=1)
    assert not site.api.status("ComputeNode", "node-01").get("message")


def test_the_image_cache_keeps_to_its_size_and_to_its_user(site: Site) -> None:
    if not shutil.which("apptainer", path=site.cluster.env["PATH"]):
        pytest.skip("needs apptainer")
    with public_folder() as folder:
        image = Image(folder)
        size = sum(file.lstat().st_size for file in image.sandbox.rglob("*") if not file.is_symlink())
        with extra_node(site, "tight", [*DECLARED, f"--image-cache-size={size * 3 // 2}"]) as node:
            cache, kept = node.state / "spool/images" / str(site.cluster.uid), []
            for name in ("one", "two"):
                archive = shutil.copy(image.archive, folder / f"{name}.tar")
                site.submit(name, "true", image=f"oci-archive:{archive}", on="tight").wait("Succeeded")
                [sandbox] = cache.glob("*/sandbox")
                kept.append(sandbox)
            assert kept[0] != kept[1]
            assert (cache.stat().st_uid, cache.stat().st_mode & 0o777) == (site.cluster.uid, 0o700)


@pytest.mark.needs_plain_build
def test_a_job_within_its_limit_is_not_blamed_when_its_node_runs_out_of_memory(site: Site) -> None:
    with extra_node(site, "small"):
        job = site.start("modest", COUNT + "tail /dev/zero", on="small", memory="1Gi")
        own = cgroup_folder(job.pid(), "memory")
        if own is None:
            pytest.skip("needs the memory controller in version 1 of cgroups")
        assert cgroup_folder(os.getpid(), "memory") in own.parent.parents
        (own.parent / "memory.limit_in_bytes").write_text("100M")
        job.release()
        assert "the node ran out of memory" in job.wait("Failed", reason="NodeLost")["message"]

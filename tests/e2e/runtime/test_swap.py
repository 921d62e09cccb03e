"""Frozen jobs go to real swap, in a guest, under both versions of cgroups."""

from pathlib import Path

import pytest

from harness.faults import uid_of
from harness.guest import IN_A_GUEST, SWAP_MEBIBYTES, Guest, guest
from harness.memory import Bench, mebibytes
from harness.site import Site
from harness.waiting import wait_for

pytestmark = IN_A_GUEST

LARGEST_JOB_MEBIBYTES = 380
FLAGS = f"--cpus=4 --memory=400Mi --swap={SWAP_MEBIBYTES - LARGEST_JOB_MEBIBYTES}Mi --cgroup=/giveway"
LARGE_JOB = {"tier": "stateful", "cpus": 4, "memory": f"{LARGEST_JOB_MEBIBYTES}Mi", "on": "swapper"}
URGENT_JOB = {"tier": "high", "cpus": 4, "memory": "300Mi", "on": "swapper"}


def swap_in_use(machine: Guest) -> float:
    return int(machine("awk '/vdb/ { print $4 }' /proc/swaps")) / 1024


def check_only_as_much_goes_as_is_needed(bench: Bench, machine: Guest) -> None:
    large = bench.start("large", "heap 200 shm 40", **LARGE_JOB)
    bench.wait_for_use("swapper", 230)
    assert swap_in_use(machine) == 0
    urgent = bench.start("urgent", "heap 280", **URGENT_JOB)
    assert swap_in_use(machine) > 135 and bench.gauge("node_swapped", node="swapper") > 135
    charged = machine("cat $(find /sys/fs/cgroup -name memory.current -o -name memory.usage_in_bytes | grep "
                      f"{uid_of(large.job)})")
    assert 80 < mebibytes(charged) <= 100
    assert mebibytes(large.task["parts"][0]["keep"]) == 100
    assert "in swap" in bench.site.cluster.kubectl("giveway", "why", "large")
    assert "SWAPPED" in bench.site.cluster.kubectl("giveway", "nodes")
    large.job.wait_for_event("SwappingOut")
    urgent.finish()

    large.tell("check heap 120")
    large.wait_until_it_says("holds 360")
    assert large.finish()["preemptions"] == 1


def check_a_running_job_does_not_swap(bench: Bench) -> None:
    victim = bench.start("thawed", "heap 150", **LARGE_JOB)
    bench.wait_for_use("swapper", 140)
    bench.start("brief", **URGENT_JOB).finish()
    victim.tell("check heap 300")
    victim.job.wait("Failed", reason="OutOfMemory")


def check_deaths_during_a_swap(bench: Bench, machine: Guest) -> None:
    large = bench.start("survivor", "heap 280", **LARGE_JOB)
    bench.wait_for_use("swapper", 270)
    urgent = bench.submit("patient", "heap 280", **URGENT_JOB)
    wait_for(lambda: large.task["parts"][0].get("keep"))
    bench.site.cluster.kill("operator")
    machine.kill_agent("swapper")
    machine.start_agent("swapper", FLAGS, waits=False)
    bench.site.cluster.start("operator")
    urgent.finish()
    large.finish()


def check_a_parked_job_gives_its_memory_to_anyone(bench: Bench) -> None:
    parked = bench.start("parked", "heap 200", **{**LARGE_JOB, "tier": "normal"})
    parked.job.patch(suspend=True)
    bench.start("scavenger", "heap 280", **{**URGENT_JOB, "tier": "scavenger"}).finish()
    parked.job.patch(suspend=False)
    assert not parked.finish().get("preemptions")


def check_swap_that_fills(bench: Bench, machine: Guest) -> None:
    machine("swapoff /dev/vdb && mkswap /dev/vdb 32768 && swapon /dev/vdb")
    large = bench.start("stuck", "heap 250", **LARGE_JOB)
    bench.wait_for_use("swapper", 240)
    urgent = bench.submit("unlucky", **URGENT_JOB)
    large.job.wait("Suspended")
    large.job.wait("Running", preemptions=1)
    wait_for(lambda: "would not free the memory" in urgent.job.status["message"])
    assert not urgent.job.has_started
    assert large.finish()["preemptions"] == 1
    urgent.finish()


@pytest.mark.parametrize("version", [1, 2])
def test_frozen_jobs_swap_out_and_come_back_intact(site: Site, tmp_path: Path, version: int) -> None:
    with guest(site.cluster, tmp_path, version) as machine:
        machine("mkswap /dev/vdb && swapon /dev/vdb")
        machine.start_agent("swapper", FLAGS)
        bench = Bench(site, machine)
        check_only_as_much_goes_as_is_needed(bench, machine)
        check_a_running_job_does_not_swap(bench)
        check_deaths_during_a_swap(bench, machine)
        check_a_parked_job_gives_its_memory_to_anyone(bench)
        check_swap_that_fills(bench, machine)

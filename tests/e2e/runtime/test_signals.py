"""A job that is stopped hears of it, whatever state it is in."""

import pytest

from harness.job import COUNT
from harness.nodes import cgroup_folder
from harness.processes import is_alive, text_of
from harness.shell import sbatch
from harness.site import Site
from harness.waiting import wait_for

pytestmark = pytest.mark.needs_root

NOTE_SIGNALS = "trap 'echo USR1 >> heard' USR1; trap 'echo TERM >> heard' TERM" + COUNT
WARNING = {"name": "USR1", "target": "Main"}


def cpu_weight_of(pid: int) -> str:
    if folder := cgroup_folder(pid, "cpu"):
        return {"2": "least"}.get(shares := text_of(folder / "cpu.shares").strip(), shares)
    return {"1": "least"}.get(weight := text_of(cgroup_folder(pid, "") / "cpu.weight").strip(), weight)


@pytest.mark.parametrize("warning, heard", [({"signal": WARNING}, "USR1\n"), ({}, "TERM\n")])
def test_a_frozen_job_that_is_cancelled_runs_its_trap_and_takes_no_cpus_back(
        site: Site, warning: dict, heard: str) -> None:
    job = site.start("frozen", NOTE_SIGNALS, tier="stateful", cpus=32, on="node-01", **warning)
    assert cpu_weight_of(job.pid()) != "least"
    urgent = site.start("urgent", tier="high", cpus=16, on="node-01")
    job.wait_until_frozen("Preempted")
    job.patch(cancel=True)
    wait_for(lambda: site.read("heard") == heard)
    assert cpu_weight_of(job.pid()) == "least"
    site.submit("beside", "true", cpus=16, on="node-01").wait("Succeeded")
    assert is_alive(job.pid()) and job.status["phase"] == "Stopping"
    job.release()
    job.wait("Cancelled")
    urgent.finish()


def test_a_frozen_job_that_is_preempted_for_its_memory_saves_its_work(site: Site) -> None:
    job = site.start("frozen", NOTE_SIGNALS, tier="scavenger", memory="128Gi", on="node-01", signal=WARNING)
    job.patch(suspend=True)
    job.wait_until_frozen("SuspendedByUser")
    urgent = site.submit("urgent", "true", tier="high", memory="128Gi", on="node-01")
    wait_for(lambda: site.read("heard") == "USR1\n")
    assert not urgent.has_started
    job.release()
    urgent.wait("Succeeded")


def test_with_no_step_to_warn_the_script_gets_sigterm(site: Site) -> None:
    script = "trap 'echo TERM; exit 1' TERM; echo started; sleep 600 & wait"
    (site.folder / "job.sh").write_text(f"#!/bin/sh\n{script}\n")
    _, job = sbatch(site, "-q scavenger -N2 -c32 --signal=USR1@60 job.sh")
    job.wait_for_output("started")
    site.start("urgent", tier="high")
    assert job.output.startswith("started\nTERM\n")

"""Agents die, and nodes restart, are cut off or break."""

import json
import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

import pytest

from harness.faults import KEEP_A_LEDGER, assert_attempts_in_turn, paused, uid_of, wait_until_dead
from harness.job import COUNT
from harness.namespaces import island, namespace
from harness.nodes import cgroup_folder, drained, extra_node, node_status, operator_flag, supervisor_of
from harness.processes import is_alive, is_frozen, running, state_of, text_of
from harness.site import Site
from harness.waiting import wait_for

pytestmark = pytest.mark.needs_root


@contextmanager
def undying(pid: int) -> Iterator[None]:
    """In the version 1 freezer, a process outlives SIGKILL as one does that waits for a dead file server."""
    own = cgroup_folder(os.getpid(), "freezer")
    if not own:
        pytest.skip("needs the version 1 freezer")
    trap = own / f"giveway-test-{pid}"
    trap.mkdir()

    def is_frozen_after_a_new_try() -> bool:
        """A shell that waits in vfork() for a child that is frozen before its exec() never freezes itself."""
        if text_of(trap / "freezer.state") != "FROZEN\n":
            (trap / "freezer.state").write_text("THAWED")
            (trap / "freezer.state").write_text("FROZEN")
        return text_of(trap / "freezer.state") == "FROZEN\n"

    try:
        (trap / "cgroup.procs").write_text(str(pid))
        wait_for(is_frozen_after_a_new_try)
        yield
    finally:
        for member in text_of(trap / "cgroup.procs").split():
            (own / "cgroup.procs").write_text(member)  # which thaws it
        wait_for(lambda: not text_of(trap / "tasks"))
        trap.rmdir()


def test_with_its_agent_dead_past_the_lease_a_job_never_runs_twice_at_once(site: Site) -> None:
    with drained(site, "node-02"):
        moving = site.start("moving", KEEP_A_LEDGER, tier="scavenger")
        staying = site.start("staying", COUNT + "exit 5")
    site.cluster.kill("node-01")
    moving.wait_for_ticks(attempt=2)
    assert moving.status["nodes"] == ["node-02"] and is_frozen(moving.pid())
    staying.wait_for_ticks()
    staying.release()
    wait_until_dead(staying.pid())

    site.cluster.start("node-01")
    wait_until_dead(moving.pid())
    staying.wait("Failed", exitCode=5, attempt=1)
    moving.finish(attempt=2)
    assert_attempts_in_turn(moving, 2)


def test_a_run_whose_supervisor_dies_is_killed_before_it_starts_again(site: Site) -> None:
    job = site.start("orphan", KEEP_A_LEDGER, tier="scavenger")
    job.wait_for_ticks()
    os.kill(supervisor_of(job.pid()), signal.SIGKILL)
    job.wait_for_ticks(attempt=2)
    assert not is_alive(job.pid())
    job.finish(attempt=2)
    assert_attempts_in_turn(job, 2)


def test_a_run_that_a_killed_agent_had_stored_and_not_begun_is_not_lost(site: Site) -> None:
    with extra_node(site, "interrupted") as node:
        nursery = int(text_of(Path(f"/proc/{node.pid}/task/{node.pid}/children")))
        with paused(nursery):
            job = site.submit("unborn", on="interrupted")
            wait_for(lambda: list(node.state.glob("runs/*.1/control")))
            node.kill()
            os.kill(nursery, signal.SIGKILL)
            wait_until_dead(nursery)
        node.start()
        job.pid()
        job.finish()


def test_after_a_reboot_runs_are_lost_and_no_stranger_is_signalled(site: Site, tmp_path: Path) -> None:
    with namespace("mount") as mounts, extra_node(site, "rebooted", prefix=mounts.prefix) as node:
        again = site.start("again", tier="scavenger", on="rebooted")
        lost = site.start("lost", on="rebooted")
        cgroup = cgroup_folder(lost.pid(), "")
        assert cgroup
        node.kill()
        for pid in (again.pid(), lost.pid()):
            os.kill(supervisor_of(pid), signal.SIGKILL)
            os.killpg(pid, signal.SIGKILL)
        (tmp_path / "boot_id").write_text("00000000-0000-4000-8000-000000000001\n")
        mounts.run("mount", "--bind", tmp_path / "boot_id", "/proc/sys/kernel/random/boot_id")

        # The stranger has the supervisor's process id, and a cgroup of the run's name.
        with running(["sleep", "600"], tmp_path / "stranger.log", start_new_session=True) as stranger:
            (cgroup / "cgroup.procs").write_text(str(stranger.pid))
            [stored] = node.state.glob(f"runs/{uid_of(lost)}.*/status.json")
            stored.write_text(json.dumps({**json.loads(stored.read_text()), "supervisor": stranger.pid}))
            node.start()
            assert "restarted" in lost.wait("Failed", reason="NodeLost", attempt=1)["message"]
            again.pid(attempt=2)
            again.finish(attempt=2)
            wait_for(lambda: not stored.exists())
            assert state_of(stranger.pid) == "S" and not is_frozen(stranger.pid)


def test_jobs_of_a_cut_off_node_never_run_in_two_places_and_die_there_when_it_returns(site: Site) -> None:
    with island(operator_flag(site.cluster, "--listen")) as network, \
            extra_node(site, "island", prefix=network.prefix):
        with drained(site, "node-02"):
            pair = site.start("pair", KEEP_A_LEDGER, tier="scavenger", nodes=2)
            with drained(site, "node-01"):
                solo = site.start("solo", KEEP_A_LEDGER, tier="scavenger")
                staying = site.start("staying")
        stale = [solo.pid(), pair.pid(rank=pair.status["nodes"].index("island"))]

        network.cut_off()
        solo.wait_for_ticks(attempt=2)
        pair.wait_for_ticks(attempt=2, rank=1)
        assert all(map(is_frozen, stale))
        assert sorted(pair.status["nodes"]) == site.cluster.nodes
        staying.wait_for_ticks()

        network.reconnect()
        for pid in (solo.pid(), pair.pid(rank=0), pair.pid(rank=1)):
            wait_until_dead(pid)
        staying.finish()
        for job in (solo, pair):
            job.finish(attempt=2)
            assert_attempts_in_turn(job, 2)


def test_a_node_that_never_returns_can_be_deleted(site: Site) -> None:
    with island(operator_flag(site.cluster, "--listen")) as network, \
            extra_node(site, "sunken", prefix=network.prefix):
        with drained(site, *site.cluster.nodes):
            moving = site.start("moving", KEEP_A_LEDGER, tier="scavenger")
            failing = site.start("failing")
        network.cut_off()
        site.api.delete("ComputeNode", "sunken")
        assert "sunken" in failing.wait("Failed", reason="NodeLost", attempt=1)["message"]
        moving.wait_for_ticks(attempt=2)
        moving.finish(attempt=2)
        assert_attempts_in_turn(moving, 2)
        assert not list(site.folder.glob("failing.2.*"))


def test_a_node_that_is_replaced_unseen_gets_no_run_of_its_namesake(site: Site) -> None:
    with extra_node(site, "twin") as old:
        job = site.start("once", on="twin")
        old.kill()
        site.cluster.stop("operator")
        site.api.delete("ComputeNode", "twin")
        site.api.create("ComputeNode", "twin", {})
        site.cluster.start("operator")
        with extra_node(site, "twin"):
            job.wait("Failed", reason="NodeLost", attempt=1)
            assert is_alive(job.pid())


@pytest.mark.needs_plain_build
def test_a_full_disk_loses_no_result_and_sends_new_jobs_elsewhere(site: Site) -> None:
    with namespace("mount") as mounts, extra_node(site, "full", prefix=mounts.prefix, started=False) as node:
        node.state.mkdir()
        mounts.run("mount", "--types", "tmpfs", "--options", "size=16m,mode=711", "small", node.state)
        node.start()
        steady = site.start("steady", on="full")
        ending = site.start("ending", COUNT + "exit 5", on="full")
        assert "No space" in mounts.run("cp", "/dev/zero", node.state / "filler", fails=True)

        node.kill()
        ending.release()
        wait_until_dead(ending.pid())
        node.start()
        ending.wait("Failed", exitCode=5, attempt=1)
        with drained(site, *site.cluster.nodes):
            newcomer = site.submit("newcomer", "echo $GIVEWAY_NODE_NAME >> trace")
            wait_for(lambda: "No space left" in node.status.get("message", ""))
        [elsewhere] = newcomer.wait("Succeeded")["nodes"]
        assert site.read("trace") == f"{elsewhere}\n" and elsewhere != "full"
        steady.wait_for_ticks()
        steady.finish()


@pytest.mark.parametrize("supervisor_lives", [True, False])
def test_a_process_that_will_not_die_drains_its_node_and_hangs_no_preemptor(site: Site,
                                                                            supervisor_lives: bool) -> None:
    site.add_tier("low", priority=1, onPreemption="Cancel", gracePeriod="1s")
    site.add_tier("top", priority=200, preempts=["low"])
    stuck = site.start("stuck", tier="low", cpus=32, on="node-01")
    other = site.start("other", tier="low", cpus=32, on="node-02")
    with undying(stuck.pid()):
        with drained(site, "node-02"):
            urgent = site.submit("urgent", tier="top", cpus=32)
            if not supervisor_lives:
                wait_for(lambda: stuck.status["phase"] != "Running")
                os.kill(supervisor_of(stuck.pid()), signal.SIGKILL)
            wait_for(lambda: "default/stuck" in node_status(site, "node-01").get("message", ""))
        urgent.pid()
        assert urgent.status["nodes"] == ["node-02"]
        assert is_alive(stuck.pid()) and not is_alive(other.pid())
    wait_until_dead(stuck.pid())
    site.submit("afterwards", "true", cpus=32, on="node-01").wait("Succeeded")
    assert not node_status(site, "node-01").get("message")


def test_a_supervisor_with_no_descriptors_left_still_ends_its_processes(site: Site) -> None:
    job = site.start("starved", "sleep 600 & echo $! > daemon.pid" + COUNT)
    daemon = int(site.read("daemon.pid"))
    resource.prlimit(supervisor_of(job.pid()), resource.RLIMIT_NOFILE, (0, 0))
    job.finish()
    assert not is_alive(daemon)

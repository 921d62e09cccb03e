"""A frozen job keeps what it uses, and the rest of what it asked for goes to others."""

from pathlib import Path
from typing import Iterator

import pytest

from harness.faults import paused, uid_of
from harness.memory import Bench, MemoryUser, mebibytes
from harness.nodes import ExtraNode, cgroup_folder, extra_node, stored_status
from harness.processes import text_of
from harness.shell import ordinary_user
from harness.site import Site
from harness.waiting import wait_for

pytestmark = pytest.mark.needs_root

SMALL = ("--cpus=32", "--memory=1024Mi", "--gpus=1")
LARGE_JOB = {"tier": "stateful", "cpus": 32, "memory": "960Mi", "on": "small"}
URGENT_JOB = {"tier": "high", "cpus": 32, "memory": "700Mi", "on": "small"}
NOTE_ITS_ID = "echo $$ > $GIVEWAY_JOB_NAME.pid"


@pytest.fixture
def node(site: Site) -> Iterator[ExtraNode]:
    with extra_node(site, "small", SMALL) as started:
        yield started


@pytest.fixture
def bench(site: Site, node: ExtraNode) -> Bench:
    return Bench(site)


def limit_of(site: Site, user: MemoryUser) -> float:
    pid = int(site.read(f"{user.job.name}.pid"))
    if folder := cgroup_folder(pid, "memory"):
        return mebibytes(text_of(folder / "memory.limit_in_bytes"))
    folder = Path(str(cgroup_folder(pid, "")))
    limits = [text_of(folder / f"memory.{name}") for name in ("high", "max")]
    return min(mebibytes(limit) for limit in limits if limit != "max\n")


def kept_by(user: MemoryUser) -> float:
    return mebibytes(wait_for(lambda: user.task["parts"][0].get("kept")))


def test_it_is_frozen_at_what_it_uses_and_may_grow_to_its_request_later(site: Site, bench: Bench) -> None:
    large = bench.start("large", "heap 160", NOTE_ITS_ID, **LARGE_JOB)
    urgent = bench.start("urgent", "heap 650", **URGENT_JOB)

    assert 160 < kept_by(large) < 220
    wait_for(lambda: 160 < limit_of(site, large) < 220)
    bench.wait_for_use("small", 810 * 31 // 32)  # a change of under a 32nd is not reported
    user = ordinary_user(site, "alice")
    assert "IN USE" in (nodes := user("giveway nodes")) and "?" not in nodes
    urgent.finish()

    large.tell("heap 760")
    large.wait_until_it_says("holds 920")
    assert limit_of(site, large) == 960
    assert large.finish()["preemptions"] == 1


def test_its_page_cache_is_no_use_but_its_shared_and_locked_memory_are(site: Site, bench: Bench) -> None:
    cache = f"{NOTE_ITS_ID}; dd if=/dev/zero of=cache bs=1M count=400 conv=fsync 2>/dev/null"
    large = bench.start("large", "shm 150 locked 6", cache, **LARGE_JOB, ulimits={"memlock": 8 << 20})
    urgent = bench.start("urgent", **URGENT_JOB)
    assert 156 < kept_by(large) < 230
    wait_for(lambda: limit_of(site, large) < 230)
    urgent.finish()
    large.finish()


def test_one_that_uses_too_much_runs_on_and_its_reports_cause_no_writes(site: Site, bench: Bench) -> None:
    large = bench.start("large", "heap 500", **LARGE_JOB)
    bench.wait_for_use("small", 480)
    urgent = bench.submit("urgent", **URGENT_JOB)
    message = wait_for(lambda: urgent.job.status.get("forecast") and urgent.job.status)["message"]
    assert all(words in message for words in ("default/large", "Mi,", "--swap", "checkpoint", "fallback"))

    def versions() -> list[str]:
        objects = [site.api.get("PreemptibleJob", name, "default") for name in ("large", "urgent")]
        objects.append(site.api.get("ComputeNode", "small"))
        return [each["metadata"]["resourceVersion"] for each in objects]

    before = versions()
    for total in (600, 700):
        large.tell("heap 100")
        bench.wait_for_use("small", total - 25)
    site.settle()
    assert versions() == before
    assert "in use, of the 960Mi that it asked for" in site.cluster.kubectl("giveway", "why", "large")
    assert not large.finish().get("preemptions")
    urgent.finish()


def test_one_that_grew_since_its_last_report_is_thawed_and_not_frozen_again(
        site: Site, node: ExtraNode, bench: Bench) -> None:
    large = bench.start("large", "heap 100", **LARGE_JOB)
    bench.wait_for_use("small", 90)
    with paused(stored_status(node.state, uid_of(large.job))["supervisor"]):
        large.tell("heap 500")
        large.wait_until_it_says("holds 600")
        urgent = bench.submit("urgent", **URGENT_JOB)
        large.job.wait("Suspended")
    large.job.wait("Running", preemptions=1)
    wait_for(lambda: "would not free the memory" in urgent.job.status["message"])
    large.wait_for_ticks()
    assert not urgent.job.has_started
    assert large.finish()["preemptions"] == 1
    urgent.finish()


def test_the_fallback_requeues_only_a_job_that_uses_too_much(site: Site, bench: Bench) -> None:
    site.add_tier("elastic", priority=7, onPreemption="Suspend", fallback="Requeue")
    site.add_tier("top", priority=200, preempts=["elastic"])
    large = bench.start("large", "heap 100", **{**LARGE_JOB, "tier": "elastic"})
    assert "fallback: Requeue" in site.cluster.kubectl("giveway", "why", "large")
    bench.start("first", **{**URGENT_JOB, "tier": "top"}).finish()
    large.tell("heap 500")
    bench.wait_for_use("small", 580)
    assert large.job.status["attempt"] == 1

    second = bench.start("second", **{**URGENT_JOB, "tier": "top"})
    assert "fallback" in large.job.wait("Pending", reason="Preempted")["message"]
    second.finish()
    large.job.wait("Running", attempt=2)


@pytest.mark.parametrize("part", ["operator", "agent"])
def test_what_it_keeps_outlasts_the_death_of_a_part(
        site: Site, node: ExtraNode, bench: Bench, part: str) -> None:
    large = bench.start("large", "heap 160", **LARGE_JOB)
    urgent = bench.start("urgent", **{**URGENT_JOB, "cpus": 16})
    if part == "agent":
        node.kill()
        node.start()
    else:
        site.cluster.kill("operator")
        site.cluster.start("operator")
    too_large = bench.submit("too-large", **{**URGENT_JOB, "cpus": 1, "memory": "200Mi"})
    small = bench.start("small", **{**URGENT_JOB, "cpus": 1, "memory": "100Mi"})
    assert not too_large.job.has_started
    for user in (small, urgent, too_large, large):
        user.finish()


def test_a_frozen_job_that_is_cancelled_gets_free_memory_to_save_its_work(site: Site, bench: Bench) -> None:
    save = f"trap '{bench.program} heap 400 exit' TERM"
    large = bench.start("large", "heap 20", save, **LARGE_JOB)
    large.job.patch(suspend=True)
    assert kept_by(large) < 80
    large.job.patch(cancel=True)
    large.job.wait("Cancelled")
    assert large.said("intact 400")


def test_max_parked_warns_and_then_frees_the_gpu(site: Site, bench: Bench) -> None:
    site.add_tier("brief", priority=7, onPreemption="Suspend", onTimeLimit="Suspend", maxParked="5s")
    parked = bench.start("parked", tier="brief", gpus=1, memory="100Mi", timeLimit="1s", on="small")
    waiting = bench.submit("waiting", gpus=1, memory="100Mi", on="small")
    assert "Unless it goes on, it is ended at" in parked.job.wait("Suspended", reason="TimeLimit")["message"]
    parked.job.wait_for_event("Parked")
    parked.job.wait("Failed", reason="ParkedTooLong")
    waiting.finish()


def test_an_agent_refuses_more_swap_than_the_machine_has(site: Site) -> None:
    with extra_node(site, "boastful", (*SMALL, "--swap=60Ti"), started=False) as node:
        node.launch()
        assert node.process and node.process.wait() == 1
        assert "--swap is 60Ti, but the machine's swap is" in node.log

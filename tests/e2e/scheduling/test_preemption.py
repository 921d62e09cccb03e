"""Preemption that stops its victim: Requeue and Cancel."""

from harness.job import COUNT, COUNT_THROUGH_SIGTERM
from harness.processes import is_alive
from harness.site import Site, numbers_after
from harness.waiting import wait_for


def test_the_preemptor_waits_for_its_victim_which_is_requeued_even_if_it_exits_well(site: Site) -> None:
    victim = site.start("victim", COUNT_THROUGH_SIGTERM, tier="scavenger", cpus=32, on="node-01")
    urgent = site.submit("urgent", f"kill -0 {victim.pid()} && exit 1" + COUNT, cpus=32, on="node-01")
    victim.wait_for_sigterm()
    victim.wait("Stopping")
    assert urgent.wait("Pending", reason="Preempting")["claims"]
    assert not urgent.has_started
    victim.release()
    urgent.wait_for_ticks()
    victim.wait("Pending", reason="Preempted", preemptedBy="default/urgent")
    urgent.finish()
    assert victim.pid(attempt=2) != victim.pid(attempt=1)
    assert victim.finish(attempt=2)["preemptions"] == 1


def test_a_victim_that_ignores_sigterm_is_killed_after_the_grace_period(site: Site) -> None:
    site.add_tier("low", priority=1, onPreemption="Requeue", gracePeriod="2s")
    site.add_tier("top", priority=200, preempts=["low"])
    victim = site.start("victim", COUNT_THROUGH_SIGTERM, tier="low", nodes=2, cpus=32)
    gone = f"! kill -0 {victim.pid(rank=0)} && ! kill -0 {victim.pid(rank=1)}"
    site.submit("urgent", gone, tier="top", nodes=2).wait("Succeeded")
    victim.wait_for_sigterm()
    victim.finish(attempt=2)


def test_a_cancel_tier_ends_its_victim(site: Site) -> None:
    site.add_tier("disposable", priority=1, onPreemption="Cancel")
    site.add_tier("top", priority=200, preempts=["disposable"])
    victim = site.start("victim", tier="disposable", nodes=2, cpus=32)
    site.submit("urgent", "true", tier="top").wait("Succeeded")
    victim.wait("Cancelled", reason="Preempted", attempt=1, preemptedBy="default/urgent")
    assert not is_alive(victim.pid())
    metrics = site.cluster.metrics()
    assert metrics.total("giveway_preemptions_total", victim_tier="disposable", action="Cancel") == 1


def test_only_the_job_that_has_run_least_gives_way(site: Site) -> None:
    older = site.start("older", tier="scavenger", cpus=16, on="node-01")
    older.wait_for_ticks(12)
    newer = site.start("newer", tier="scavenger", cpus=16, on="node-01")
    site.start("urgent", cpus=16, on="node-01")
    assert is_alive(older.pid()) and not is_alive(newer.pid())


def test_nothing_is_evicted_for_a_job_that_would_still_not_fit(site: Site) -> None:
    scavenger = site.start("scavenger", tier="scavenger", cpus=32, on="node-01")
    site.start("immovable", tier="high", cpus=32, on="node-02", timeLimit="1h")
    large = site.submit("large", tier="high", nodes=2, cpus=32)
    assert "immovable" in large.wait("Pending", reason="Resources")["message"]
    scavenger.wait_for_ticks()
    assert not scavenger.finish().get("preemptions")


def test_a_job_is_safe_for_its_tiers_min_runtime(site: Site) -> None:
    site.add_tier("sheltered", priority=1, onPreemption="Requeue", minRuntime="1h")
    site.add_tier("top", priority=200, preempts=["sheltered"])
    young = site.start("young", tier="sheltered", nodes=2, cpus=32)
    urgent = site.submit("urgent", "true", tier="top")
    urgent.wait("Pending", reason="Resources")
    young.wait_for_ticks()
    site.api.patch("JobTier", "sheltered", {"spec": {"minRuntime": "0s"}})
    urgent.wait("Succeeded")
    assert not is_alive(young.pid())


def test_a_job_that_checkpoints_gets_the_right_answer_across_three_preemptions(site: Site) -> None:
    [job] = site.apply_example("sharing/checkpoint.yaml")
    for attempt in (1, 2, 3):
        wait_for(lambda: f"attempt {attempt} goes on" in job.output)
        site.submit(f"urgent-{attempt}", "true", nodes=2, cpus=32).wait("Succeeded")
    job.wait("Succeeded", attempt=4, preemptions=3)
    saved = numbers_after("saved at", job.output)
    assert len(saved) == 3 and numbers_after("goes on from", job.output) == [0, *saved]
    assert numbers_after("the answer is", job.output) == [sum(n * n for n in range(1, 101))]

"""Freezing a job in place, for a preemptor or by hand."""

from harness.faults import paused
from harness.job import COUNT_THROUGH_SIGTERM
from harness.processes import is_alive, is_frozen
from harness.site import Site


def test_a_frozen_counter_stops_and_goes_on_in_the_same_processes(site: Site) -> None:
    labels = {"victim_tier": "stateful", "preemptor_tier": "high", "action": "Suspend"}
    counted = site.cluster.metrics().total("giveway_preemptions_total", **labels)
    counter = site.start("counter", tier="stateful", nodes=2, cpus=32)
    pids = [counter.pid(rank=0), counter.pid(rank=1)]
    rival = site.submit("rival", tier="stateful", nodes=2, cpus=32)

    urgent = site.start("urgent", tier="high", nodes=2)
    assert all(map(is_frozen, pids)), "the preemptor started while its victim still ran"
    counter.wait("Suspended", reason="Preempted", preemptedBy="default/urgent")
    frozen_at = [counter.ticks(rank=0), counter.ticks(rank=1)]
    urgent.wait_for_ticks(5)
    assert [counter.ticks(rank=0), counter.ticks(rank=1)] == frozen_at

    urgent.finish()
    counter.wait_for_ticks(rank=0)
    counter.wait_for_ticks(rank=1)
    assert [counter.pid(rank=0), counter.pid(rank=1)] == pids
    assert not rival.has_started
    counter.wait_for_event("Resumed")
    assert counter.finish()["preemptions"] == 1
    assert site.cluster.metrics().total("giveway_preemptions_total", **labels) == counted + 1


def test_a_node_thaws_a_victim_without_asking_the_operator(site: Site) -> None:
    victim = site.start("victim", tier="stateful", cpus=32, on="node-01")
    urgent = site.start("urgent", tier="high", cpus=32, on="node-01")
    victim.wait_until_frozen("Preempted")
    site.settle()
    with paused(site.cluster.pid_of("operator")):
        urgent.release()
        victim.wait_for_ticks()
    victim.wait_for_event("Resumed")
    assert victim.finish()["preemptions"] == 1


def test_a_job_suspended_by_hand_gives_up_its_cpus_and_thaws_only_onto_free_ones(site: Site) -> None:
    job = site.start("paused", cpus=32, on="node-01")
    job.patch(suspend=True)
    job.wait_until_frozen("SuspendedByUser")
    job.wait_for_event("Suspended")
    frozen_at = job.ticks()
    filler = site.start("filler", cpus=32, on="node-01")
    job.patch(suspend=False)
    site.settle()
    filler.wait_for_ticks(3)
    assert job.ticks() == frozen_at
    filler.finish()
    job.wait_for_ticks()
    assert not job.finish().get("preemptions")


def test_a_frozen_job_keeps_only_the_memory_that_it_uses(site: Site) -> None:
    job = site.start("paused", memory="100Gi", on="node-01")
    job.patch(suspend=True)
    job.wait_until_frozen("SuspendedByUser")
    site.submit("modest", "true", memory="127Gi", on="node-01").wait("Succeeded")
    hungry = site.submit("hungry", memory="128Gi", on="node-01")
    hungry.wait("Pending", reason="Resources")
    assert not hungry.has_started


def test_nothing_is_frozen_if_that_would_not_free_the_memory(site: Site) -> None:
    large = site.start("large", tier="stateful", cpus=32, memory="100Gi", on="node-01")
    urgent = site.submit("urgent", tier="high", memory="128Gi", on="node-01")
    assert "memory" in urgent.wait("Pending", reason="Resources")["message"]
    large.wait_for_ticks()
    assert not large.finish().get("preemptions")
    urgent.finish()


def test_a_frozen_job_that_is_cancelled_gets_sigterm_and_time_to_leave(site: Site) -> None:
    job = site.start("paused", COUNT_THROUGH_SIGTERM)
    job.patch(suspend=True)
    job.wait_until_frozen("SuspendedByUser")
    job.patch(cancel=True)
    job.wait_for_sigterm()
    job.release()
    job.wait("Cancelled")
    assert not is_alive(job.pid())


def test_a_top_tier_requeues_one_low_tier_and_freezes_the_other(site: Site) -> None:
    starts_over, carries_on, top = site.apply_example("scheduling/three-tiers.yaml")
    top.wait("Succeeded", attempt=1)
    starts_over.wait("Running", attempt=2, preemptions=1)
    carries_on.wait("Running", attempt=1, preemptions=1)
    starts_over.wait_for_output("attempt 2")
    carries_on.wait_for_output("attempt 1")
    assert carries_on.output.splitlines().count("attempt 1") == 1

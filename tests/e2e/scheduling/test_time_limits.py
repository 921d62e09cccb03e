"""What happens to a job that is out of time, and how it gets more."""

from harness.job import COUNT, TICK_SECONDS
from harness.processes import is_alive
from harness.site import Site, numbers_after
from harness.waiting import wait_for


def ticks_in(seconds: float) -> int:
    """So many ticks take at least that long, however busy the machine is."""
    return round(seconds / TICK_SECONDS) + 1


def test_a_job_that_is_out_of_time_fails(site: Site) -> None:
    job = site.start("slow", timeLimit="1s")
    job.wait("Failed", reason="TimeLimit")
    assert not is_alive(job.pid())


def test_a_tier_can_requeue_it_instead(site: Site) -> None:
    site.add_tier("rerun", priority=1, onTimeLimit="Requeue")
    job = site.start("slow", tier="rerun", timeLimit="1s")
    job.release(attempt=2)
    assert not job.wait("Succeeded", attempt=2).get("preemptions")
    assert job.pid(attempt=2) != job.pid(attempt=1) and not is_alive(job.pid(attempt=1))


def test_a_tier_can_freeze_it_until_the_limit_is_raised(site: Site) -> None:
    [job] = site.apply_example("sharing/time-limits.yaml")
    job.wait("Suspended", reason="TimeLimit")
    assert "step 4" not in job.output
    job.patch(timeLimit="1m")
    job.wait("Succeeded", attempt=1)
    assert numbers_after("step", job.output) == [1, 2, 3, 4]


def test_overtime_and_a_raised_limit_let_a_running_job_go_on(site: Site) -> None:
    site.add_tier("lenient", priority=1, overtime="1h")
    in_overtime = site.submit("in-overtime", tier="lenient", timeLimit="1s")
    extended = site.start("extended", timeLimit="3s")
    extended.patch(timeLimit="1h")
    wait_for(lambda: min(extended.ticks(), in_overtime.ticks()) > ticks_in(3))
    assert extended.finish()["timeLimit"] == "1h"
    in_overtime.finish()


def test_a_limit_cannot_be_raised_past_the_tiers_maximum(site: Site) -> None:
    site.add_tier("capped", priority=1, defaultTimeLimit="1s", maxTimeLimit="2s")
    job = site.start("slow", tier="capped", timeLimit="2s")
    job.patch(timeLimit="1h")
    job.wait("Failed", reason="TimeLimit")
    assert not is_alive(job.pid())


def test_time_spent_frozen_does_not_count(site: Site) -> None:
    job = site.start("paused", timeLimit="3s")
    job.patch(suspend=True)
    job.wait_until_frozen("SuspendedByUser")
    site.start("clock").wait_for_ticks(ticks_in(3))
    job.patch(suspend=False)
    job.wait_for_ticks()
    job.finish()


def test_a_job_is_warned_before_its_limit(site: Site) -> None:
    job = site.start("warned", "trap 'echo time is short' USR2" + COUNT, timeLimit="1h",
                     signal={"name": "SIGUSR2", "before": "59m58s"})
    job.wait_for_output("time is short")
    job.wait_for_ticks()
    job.finish()
    assert job.output.count("time is short") == 1

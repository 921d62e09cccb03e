"""The timeline: reservations for large jobs, the gaps before them, forecasts, drain and maintenance."""

from datetime import datetime, timedelta, timezone

from harness.job import Job, seconds_between
from harness.site import Site, numbers_after
from harness.waiting import wait_for

HOUR = 3600


def is_forecast_to_follow(job: Job, other: Job, seconds: float) -> bool:
    """The scheduler may allow for a grace period on top of the time limit."""
    start = job.status.get("forecast", {}).get("startTime")
    return bool(start) and abs(seconds_between(other.status["startTime"], start) - seconds) <= 60


def test_only_jobs_that_end_in_time_pass_a_large_one(site: Site) -> None:
    first = site.start("first", cpus=32, timeLimit="1h")
    large = site.submit("large", nodes=2, cpus=32)
    long = site.submit("long", timeLimit="2h")
    unlimited = site.submit("unlimited")
    site.start("short", timeLimit="10m").finish()
    for job in (large, long, unlimited):
        status = job.wait("Pending")
        assert status["reason"] in ("Resources", "Priority") and status["message"]
    first.finish()
    large.wait_for_ticks()
    assert not long.has_started and not unlimited.has_started


def test_scavengers_keep_the_nodes_busy_while_a_large_job_waits(site: Site) -> None:
    first = site.start("first", cpus=32, timeLimit="1h")
    large = site.submit("large", nodes=2, cpus=32)
    large.wait("Pending", reason="Resources")
    filler = site.start("filler", tier="scavenger", cpus=32)
    first.finish()
    large.wait_for_ticks()
    assert filler.wait("Pending", reason="Preempted")["preemptedBy"] == "default/large"


def test_a_forecast_follows_changes(site: Site) -> None:
    first = site.start("first", nodes=2, cpus=32, timeLimit="1h")
    waiting = site.submit("waiting", nodes=2, cpus=32)
    wait_for(lambda: is_forecast_to_follow(waiting, first, 1 * HOUR))
    site.submit("overtaking", tier="high", nodes=2, cpus=32, timeLimit="2h")
    wait_for(lambda: is_forecast_to_follow(waiting, first, 3 * HOUR))
    assert not waiting.has_started


def test_a_held_jobs_forecast_says_what_releasing_it_does(site: Site) -> None:
    in_the_way, held = site.apply_example("sharing/forecast.yaml")
    wait_for(lambda: held.status.get("forecast", {}).get("victims") == ["default/in-the-way"])
    forecast = held.wait("Pending", reason="Held")["forecast"]
    assert forecast["startTime"] and 0 <= forecast["priorityAfter"] <= 1
    assert not in_the_way.wait("Running").get("preemptions")
    held.patch(hold=False)
    held.wait("Succeeded")
    assert in_the_way.status["preemptions"] == 1


def test_time_min_takes_the_whole_gap_and_the_job_is_told(site: Site) -> None:
    _, large, flexible = site.apply_example("scheduling/time-min.yaml")
    flexible.wait("Succeeded")
    [granted] = numbers_after("granted", flexible.output)
    assert 0.9 * HOUR < granted <= HOUR + 60
    assert not large.has_started


def test_an_opportunistic_job_starts_in_a_short_gap_and_is_displaced(site: Site) -> None:
    first, large, hopeful = site.apply_example("scheduling/opportunistic.yaml")
    hopeful.wait_for_output("attempt 1")
    assert not large.has_started
    first.delete()
    large.wait("Succeeded")
    hopeful.wait_for_output("attempt 2")


def test_a_drained_node_finishes_its_jobs_and_takes_no_more(site: Site) -> None:
    running = site.start("running", on="node-01")
    site.configure_node("node-01", drain=True)
    waiting = site.submit("waiting", on="node-01")
    waiting.wait("Pending", reason="NodesUnavailable")
    running.wait_for_ticks()
    running.finish()
    assert not waiting.has_started
    site.configure_node("node-01", drain=False)
    waiting.finish()


def test_nodes_under_maintenance_stay_empty(site: Site) -> None:
    on_one_node, on_two_nodes = site.apply_example("scheduling/maintenance.yaml")
    on_one_node.wait("Succeeded")
    assert on_one_node.output == "node-01\n"
    on_two_nodes.wait("Pending")
    assert not on_two_nodes.has_started
    site.api.delete("Reservation", "new-disks")
    on_two_nodes.wait("Succeeded")
    assert sorted(on_two_nodes.output.split()) == site.cluster.nodes


def test_only_jobs_that_end_in_time_start_before_maintenance(site: Site) -> None:
    now = datetime.now(timezone.utc).replace(microsecond=0)
    start, end = [(now + timedelta(hours=hours)).isoformat() for hours in (1, 2)]
    site.reserve("upgrade", nodes=site.cluster.nodes, start=start, end=end)
    long = site.submit("long", timeLimit="90m")
    site.start("short", timeLimit="30m").finish()
    forecast = wait_for(lambda: long.status.get("forecast", {}).get("startTime"))
    assert seconds_between(end, forecast) == 0
    assert not long.has_started

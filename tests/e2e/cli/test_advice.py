"""giveway why gives only advice that would help."""

from datetime import datetime, timedelta, timezone

from harness.shell import administrator, ordinary_user
from harness.site import Site

NOTHING_HELPS = "No shorter limit, higher tier or smaller size would start it sooner."


def advice_for(site: Site, name: str) -> str:
    return administrator(site)(f"giveway why {name}").partition("It could start sooner with:")[2]


def test_nothing_is_advised_against_maintenance_that_is_under_way(site: Site) -> None:
    site.reserve("repair", nodes=site.cluster.nodes)
    site.submit("waiting", tier="scavenger", cpus=8, timeLimit="2h").wait("Pending", reason="Resources")
    said = administrator(site)("giveway why waiting")
    assert "Reservation repair" in said and NOTHING_HELPS in said


def test_the_limit_that_is_advised_starts_the_job_before_maintenance(site: Site) -> None:
    start = datetime.now(timezone.utc) + timedelta(hours=1)
    site.reserve("repair", nodes=site.cluster.nodes, start=start.isoformat())
    job = site.submit("waiting", cpus=8, timeLimit="2h")
    job.wait("Pending", reason="Resources")
    [way] = advice_for(site, "waiting").strip().splitlines()
    administrator(site)(way[way.index("giveway extend"):way.index(" (")])
    job.wait("Running")


def test_a_blocker_that_never_ends_leaves_only_a_smaller_size(site: Site) -> None:
    parked = site.start("parked", tier="stateful", nodes=2, memory="100Gi")
    parked.patch(suspend=True)
    parked.wait_until_frozen("SuspendedByUser")
    site.submit("waiting", memory="128Gi").wait("Pending", reason="Resources")
    [way] = advice_for(site, "waiting").strip().splitlines()
    assert "half the memory" in way


def test_only_the_tiers_that_preempt_the_blocker_are_advised(site: Site) -> None:
    site.add_tier("middling", priority=20)
    site.start("blocker", tier="stateful", nodes=2, cpus=32, memory="1Gi")
    site.submit("waiting", tier="scavenger", cpus=8).wait("Pending", reason="Resources")
    advice = advice_for(site, "waiting")
    assert "--qos=normal" in advice and "--qos=high" in advice
    assert "middling" not in advice and "limit" not in advice


def test_an_ordinary_user_gets_advice_that_counts_everyones_jobs(site: Site) -> None:
    ada = ordinary_user(site, "ada")
    site.start("blocker", tier="stateful", nodes=2, cpus=32, memory="1Gi")
    site.submit("waiting", user="ada", tier="scavenger").wait("Pending", reason="Resources")
    said = ada("giveway why waiting")
    assert "(blocker) of default" in said and "--qos=normal" in said

"""Accounts against each other: fair share, floors, limits, private nodes and headroom."""

import pytest

from harness.processes import is_alive, is_frozen
from harness.site import Site
from harness.waiting import wait_for


def test_a_job_within_its_floor_goes_first_whatever_its_account_has_used(site: Site) -> None:
    site.add_account("heavy", floor={"cpus": 1})
    site.add_account("light")
    hog = site.start("hog", user="heavy", cpus=31, on="node-01")
    last_cpu = site.start("last-cpu", on="node-01")
    wait_for(lambda: site.api.status("Account", "heavy").get("fairShare", 1)
             < site.api.status("Account", "light").get("fairShare", 1))
    hog.finish()
    site.start("filler", cpus=31, on="node-01")

    earliest = site.submit("earliest", user="light", on="node-01")
    within_floor = site.submit("within-floor", user="heavy", on="node-01")
    within_floor.wait("Pending")
    last_cpu.finish()
    within_floor.wait_for_ticks()
    assert not earliest.has_started


def test_the_account_that_has_used_less_goes_first(site: Site) -> None:
    site.add_account("heavy")
    site.add_account("light")
    hog = site.start("hog", user="heavy", nodes=2, cpus=32)
    wait_for(lambda: site.api.status("Account", "heavy").get("usedCpuSeconds"))
    hog.finish()
    # Behind a running job the older one would get a reservation and keep it. Behind a drain it gets none.
    site.configure_node("node-01", drain=True)
    older = site.submit("older", user="heavy", cpus=32, on="node-01")
    newer = site.submit("newer", user="light", cpus=32, on="node-01")
    newer.wait("Pending", reason="NodesUnavailable")
    site.configure_node("node-01", drain=False)
    newer.wait_for_ticks()
    assert not older.has_started


def test_a_job_within_its_floor_displaces_its_own_tier_and_one_above_it_waits(site: Site) -> None:
    site.add_account("physics")
    site.add_account("astro", floor={"cpus": 16})
    first = site.start("first", user="physics", tier="stateful", cpus=16, on="node-01")
    second = site.start("second", user="physics", tier="stateful", cpus=16, on="node-01")
    within = site.start("within", user="astro", tier="stateful", cpus=16, on="node-01")
    above = site.submit("above", user="astro", tier="stateful", cpus=16, on="node-01")
    above.wait("Pending")
    within.wait_for_ticks(3)
    assert sorted(is_frozen(job.pid()) for job in (first, second)) == [False, True]
    assert not above.has_started


@pytest.mark.needs_root
def test_the_floor_example(site: Site) -> None:
    fills_the_cluster, within_floor = site.apply_example("sharing/floor.yaml")
    fills_the_cluster.wait("Running")
    within_floor.patch(hold=False)
    within_floor.wait("Succeeded")
    assert fills_the_cluster.wait("Running", attempt=1)["preemptedBy"] == "astro/within-floor"


def test_floors_that_exceed_the_cluster_are_reported(site: Site) -> None:
    accounts = ["physics", "astro"]
    for name in accounts:
        site.add_account(name, floor={"cpus": 40})
    assert wait_for(lambda: [
        name for name in accounts if "FloorsExceedCluster" in site.api.event_reasons("Account", name)
    ])


def test_a_limit_caps_what_an_account_runs_at_once(site: Site) -> None:
    site.add_account("capped", limit={"cpus": 4})
    first = site.start("first", user="capped", cpus=3)
    second = site.submit("second", f"! kill -0 {first.pid()}", user="capped", cpus=2)
    assert "capped" in second.wait("Pending", reason="AccountLimit")["message"]
    site.start("others", nodes=2, cpus=29).finish()
    first.finish()
    second.wait("Succeeded")


def test_an_owner_displaces_a_guest_whatever_the_tiers(site: Site) -> None:
    site.add_account("astro")
    site.add_tier("sheltered", priority=90, onPreemption="Requeue", minRuntime="1h")
    site.configure_node("node-01", owners=["astro"])
    guest = site.start("guest", tier="sheltered", cpus=32, on="node-01")
    site.start("owner", user="astro", tier="scavenger", cpus=32, on="node-01")
    assert not is_alive(guest.pid())
    guest.wait("Pending", preemptedBy="astro/owner")


def test_a_guest_that_could_block_the_owner_is_never_placed(site: Site) -> None:
    site.add_account("astro")
    site.configure_node("node-01", owners=["astro"])
    refused = [
        site.submit("not-preemptible", tier="normal", on="node-01"),
        site.submit("keeps-much-memory", tier="stateful", memory="100Gi", on="node-01"),
        site.submit("keeps-a-gpu", tier="stateful", gpus=1, on="node-01"),
    ]
    site.start("requeueable", tier="scavenger", memory="100Gi", gpus=1, on="node-01").finish()
    for job in refused:
        assert job.wait("Pending")["message"] and not job.has_started


@pytest.mark.needs_root
def test_the_private_nodes_example(site: Site) -> None:
    guest, owner = site.apply_example("sharing/private-nodes.yaml")
    guest.wait("Running", nodes=["node-01"])
    owner.patch(hold=False)
    owner.wait("Succeeded")
    assert guest.wait("Running", attempt=1)["preemptedBy"] == "astro/owner"


@pytest.mark.needs_root
def test_headroom_is_kept_from_work_that_cannot_be_preempted(site: Site) -> None:
    bulk_1, bulk_2, quick_look = site.apply_example("sharing/headroom.yaml")
    quick_look.wait("Succeeded")
    bulk_1.wait("Running")
    site.settle()
    assert not bulk_2.has_started


def test_borrowed_room_is_lost_when_it_is_wanted(site: Site) -> None:
    site.add_account("astro")
    site.reserve("interactive", nodes=["node-01"], accounts=["astro"])
    outsider = site.submit("outsider", on="node-01")
    borrower = site.start("borrower", tier="scavenger", cpus=32, on="node-01")
    site.start("wanted", user="astro", tier="scavenger", on="node-01")
    assert not is_alive(borrower.pid()) and not outsider.has_started

"""Clocks that disagree."""

import os
import time
from datetime import datetime
from pathlib import Path

import pytest

from harness.clocks import ahead_by
from harness.faults import own_operator, wait_until_frozen
from harness.namespaces import namespace
from harness.nodes import extra_node
from harness.site import Site
from harness.waiting import wait_for


def seconds_from_now(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp() - time.time()


@pytest.mark.needs_root
def test_leases_and_limits_hold_on_a_node_whose_clocks_are_days_ahead(site: Site, tmp_path: Path) -> None:
    with namespace("time", "--boottime=864000", "--monotonic=86400") as clocks, \
            extra_node(site, "skewed", prefix=[*clocks.prefix, "env", *ahead_by(172_800, tmp_path)]) as node:
        assert seconds_from_now(node.log.split()[0].removeprefix("time=")) > 170_000
        leased = site.start("leased", tier="scavenger", timeLimit="10m", on="skewed")
        site.submit("limited", timeLimit="1s", on="skewed").wait("Failed", reason="TimeLimit")
        leased.wait_for_ticks()
        node.kill()
        wait_until_frozen(leased.pid())


def test_no_job_runs_out_of_time_when_the_operators_clock_jumps(site: Site, tmp_path: Path) -> None:
    job = site.start("steady", tier="scavenger", timeLimit="10m")
    site.cluster.stop("operator")
    with own_operator(site, [*ahead_by(3000, tmp_path), *site.cluster.command_of("operator")]):
        assert seconds_from_now(site.submit("ahead", "true").wait("Succeeded")["startTime"]) > 2000
    site.cluster.start("operator")
    site.submit("behind", "true").wait("Succeeded")
    job.wait_for_ticks()
    job.finish()


def test_no_budget_runs_out_when_the_operators_clock_jumps(site: Site, tmp_path: Path) -> None:
    site.add_account("thrifty", budget={"cpuTime": "2h"})
    site.cluster.stop("operator")
    with own_operator(site, [*ahead_by(0, tmp_path), *site.cluster.command_of("operator")]):
        job = site.start("steady", user="thrifty", cpus=32)
        wait_for(lambda: site.api.status("Account", "thrifty").get("usedCpuSeconds"))
        for seconds in (300, 600, 900):  # each step is worth more than the budget
            os.truncate(tmp_path / "shift", seconds)
            site.settle()
        job.wait_for_ticks()
        job.finish()

"""Budgets that pause, and the usage that they are measured against."""

import time

import pytest

from harness.job import COUNT, TICK_SECONDS
from harness.processes import is_alive
from harness.site import Site
from harness.waiting import wait_for


def used(site: Site) -> float:
    return float(site.api.status("Account", "trial").get("usedCpuSeconds", 0))


def raise_budget(site: Site) -> None:
    site.api.patch("Account", "trial", {"spec": {"budget": {"cpuTime": "100h"}}})


def wait_for_event(site: Site, reason: str) -> None:
    wait_for(lambda: reason in site.api.event_reasons("Account", "trial"), f"the account's event {reason}")


def test_a_spent_budget_freezes_its_jobs_and_a_raised_one_thaws_the_same_processes(site: Site) -> None:
    site.add_account("trial", budget={"cpuTime": "64s"})
    job = site.start("costly", user="trial", cpus=32, on="node-01")
    pid = job.pid()
    job.wait_until_frozen("BudgetExhausted")
    frozen_at = job.ticks()
    waiting = site.submit("waiting", user="trial")
    waiting.wait("Pending", reason="BudgetExhausted")
    site.start("free", user="trial", tier="scavenger").finish()
    site.start("others", cpus=32, on="node-01").finish()
    wait_for_event(site, "BudgetExhausted")
    assert job.ticks() == frozen_at and not waiting.has_started

    raise_budget(site)
    job.wait_for_ticks()
    assert job.pid() == pid
    job.finish()
    waiting.finish()


def test_requeue_sends_the_jobs_signal_and_frees_its_memory(site: Site) -> None:
    site.add_account("trial", budget={"cpuTime": "64s", "onExhaustion": "Requeue"})
    job = site.start("costly", "trap 'echo checkpoint saved; exit' USR1" + COUNT, user="trial", cpus=32,
                     memory="128Gi", on="node-01", signal={"name": "USR1"})
    job.wait("Pending", reason="BudgetExhausted")
    assert "checkpoint saved" in job.output and not is_alive(job.pid())
    site.start("others", memory="128Gi", on="node-01").finish()
    raise_budget(site)
    job.finish(attempt=2)


def test_finish_lets_running_jobs_end_and_starts_no_more(site: Site) -> None:
    site.add_account("trial", budget={"cpuTime": "32s", "onExhaustion": "Finish"})
    job = site.start("costly", user="trial", cpus=32)
    wait_for_event(site, "BudgetExhausted")
    waiting = site.submit("waiting", user="trial")
    waiting.wait("Pending", reason="BudgetExhausted")
    job.wait_for_ticks()
    job.finish()
    assert not waiting.has_started


def test_an_account_is_warned_at_80_and_95_per_cent(site: Site) -> None:
    site.add_tier("dear", priority=1, usageFactor=100)
    site.add_account("trial")
    job = site.start("costly", user="trial", tier="dear", cpus=32)
    job.wait_for_ticks(3)
    job.finish()
    least = 100 * 32 * 2 * TICK_SECONDS
    wait_for(lambda: used(site) >= least)

    def is_announced(level: int, ratio: float) -> bool:
        # The budget follows the usage, which may still be arriving.
        site.api.patch("Account", "trial", {"spec": {"budget": {"cpuTime": f"{round(used(site) / ratio)}s"}}})
        shown = site.cluster.metrics().total("giveway_account_budget_used_ratio", account="trial")
        return site.api.status("Account", "trial").get("budgetWarning") == level and abs(shown - ratio) < 0.01

    wait_for(lambda: is_announced(80, 0.85))
    wait_for_event(site, "BudgetWarning")
    wait_for(lambda: is_announced(95, 0.97))
    wait_for(lambda: site.api.event_reasons("Account", "trial").count("BudgetWarning") >= 2)


def test_a_held_job_is_told_whether_the_budget_covers_it(site: Site) -> None:
    site.add_account("trial", budget={"cpuTime": "10h"})
    covered = site.submit("covered", user="trial", hold=True, cpus=2, timeLimit="4h")
    too_dear = site.submit("too-dear", user="trial", hold=True, cpus=2, timeLimit="6h")
    assert wait_for(lambda: covered.status.get("forecast"))["withinBudget"] is True
    assert wait_for(lambda: too_dear.status.get("forecast"))["withinBudget"] is False


def test_usage_is_counted_once_across_a_killed_operator_and_a_deleted_job(site: Site) -> None:
    site.add_account("trial")
    site.start("free", user="trial", tier="scavenger", cpus=32)
    submitted = time.monotonic()
    job = site.start("counted", user="trial", cpus=10)
    wait_for(lambda: used(site) > 0)
    site.cluster.kill("operator")
    job.wait_for_ticks(10)
    job.delete()
    site.cluster.start("operator")
    wait_for(lambda: not is_alive(job.pid()))
    wait_for(lambda: site.cluster.metrics().total("giveway_node_allocated_cpus") == 32)

    # The job's own count and this test's clock enclose its running time, however slow the machine is.
    least = 10 * (job.ticks() - 1) * TICK_SECONDS
    most = 10 * (time.monotonic() - submitted)
    wait_for(lambda: used(site) >= least)
    assert used(site) <= most


@pytest.mark.needs_root
def test_the_budget_example(site: Site) -> None:
    [job] = site.apply_example("sharing/budget.yaml")
    job.wait("Suspended", reason="BudgetExhausted")
    raise_budget(site)
    assert job.wait("Succeeded")["attempt"] == 1

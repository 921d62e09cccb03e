"""Objects are deleted while they are in use."""

from harness.faults import KEEP_A_LEDGER, assert_attempts_in_turn, wait_until_dead
from harness.job import COUNT, COUNT_THROUGH_SIGTERM, KIND
from harness.nodes import drained, extra_node
from harness.processes import is_alive
from harness.site import Site
from harness.waiting import wait_for


def test_a_job_made_again_under_its_name_is_another_job(site: Site) -> None:
    old = site.start("twin", COUNT_THROUGH_SIGTERM + "exit 7", on="node-01")
    old_id, old_pid = old.status["jobId"], old.pid()
    old.delete()
    new = site.submit("twin", "GIVEWAY_JOB_NAME=new" + COUNT, on="node-01")
    new_pid = int(wait_for(lambda: site.read("new.1.0.pid")))
    old.wait_for_sigterm()
    old.release()
    wait_until_dead(old_pid)
    site.settle()
    assert is_alive(new_pid) and new.wait("Running", attempt=1)["jobId"] != old_id
    (site.folder / "new.1.release").touch()
    new.wait("Succeeded", attempt=1, exitCode=0)


def test_jobs_outlive_their_tier_and_their_account_and_no_more_start(site: Site) -> None:
    site.add_tier("doomed", priority=60)
    site.add_account("doomed")
    running = [site.start("tiered", tier="doomed"), site.start("owned", user="doomed")]
    site.api.delete("JobTier", "doomed")
    site.api.delete("Account", "doomed")
    site.cluster.kill("operator")  # the next one has never seen them
    site.cluster.start("operator")

    waiting = [site.submit("no-tier", tier="doomed"), site.submit("no-account", user="doomed")]
    waiting[0].wait("Pending", reason="UnknownTier")
    waiting[1].wait("Pending", reason="NoAccount")
    for job in running:
        job.wait_for_ticks()
        assert is_alive(job.pid())
        job.finish()
    assert not any(job.has_started for job in waiting)


def test_a_job_that_is_frozen_at_its_limit_outlives_its_tier(site: Site) -> None:
    site.add_tier("pausing", priority=60, onTimeLimit="Suspend")
    site.add_tier("ending", priority=60)
    paused = site.start("paused", tier="pausing", timeLimit="1s")
    paused.wait_until_frozen("TimeLimit")
    ended = site.start("ended", tier="ending", timeLimit="2s")
    site.cluster.kill("operator")
    site.api.delete("JobTier", "pausing")
    site.api.delete("JobTier", "ending")
    site.cluster.start("operator")
    ended.wait("Failed", reason="TimeLimit")
    paused.wait_until_frozen("TimeLimit")

    site.add_tier("pausing", priority=60, onTimeLimit="Suspend")
    paused.patch(timeLimit="1h")
    paused.finish()


def test_deleting_a_node_in_use_stops_its_jobs_and_its_agent_stays_out(site: Site) -> None:
    with extra_node(site, "retired") as node:
        with drained(site, *site.cluster.nodes):
            moving = site.start("moving", KEEP_A_LEDGER, tier="scavenger")
            failing = site.start("failing")
        moving.wait_for_ticks()
        site.api.delete("ComputeNode", "retired")
        failing.wait("Failed", reason="NodeLost")
        moving.wait_for_ticks(attempt=2)
        assert not is_alive(failing.pid()) and not is_alive(moving.pid())
        assert_attempts_in_turn(moving, 2)
        assert not node.status and "restart the agent to join again" in node.log
        node.kill()
        node.start()
        site.submit("back", "true", on="retired").wait("Succeeded")


def test_a_finalizer_keeps_the_record_and_nothing_else(site: Site) -> None:
    running, waiting = site.start("running"), site.submit("waiting", hold=True)
    site.reserve("repairs", nodes=site.cluster.nodes)
    kept = [(KIND, "running", "default"), (KIND, "waiting", "default"), ("Reservation", "repairs", "")]
    try:
        for kind, name, namespace in kept:
            site.api.patch(kind, name, {"metadata": {"finalizers": ["example.test/keep"]}}, namespace)
            site.api.delete(kind, name, namespace)
        waiting.patch(hold=False)
        assert "it was deleted" in running.wait("Cancelled")["message"]
        waiting.wait("Cancelled")
        assert not is_alive(running.pid()) and not waiting.has_started
        site.submit("unhindered", "true").wait("Succeeded")
    finally:
        for kind, name, namespace in kept:
            site.api.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)

"""Failures that jobs survive."""

from harness.job import COUNT, COUNT_THROUGH_SIGTERM
from harness.processes import is_alive, is_frozen
from harness.site import Site
from harness.waiting import wait_for


def test_jobs_outlive_a_killed_operator(site: Site) -> None:
    running = site.start("running", tier="scavenger", nodes=2)
    ending = site.start("ending", COUNT + "exit 5")
    frozen = site.start("frozen")
    frozen.patch(suspend=True)
    frozen.wait_until_frozen("SuspendedByUser")
    pids = [running.pid(rank=0), running.pid(rank=1)]

    site.cluster.kill("operator")
    ending.release()
    wait_for(lambda: not is_alive(ending.pid()))
    newcomer = site.submit("newcomer")
    site.cluster.start("operator")

    ending.wait("Failed", exitCode=5, attempt=1)
    assert newcomer.finish()["jobId"] > max(job.status["jobId"] for job in (running, ending, frozen))
    running.wait_for_ticks()
    assert [running.pid(rank=0), running.pid(rank=1)] == pids and all(map(is_alive, pids))
    assert is_frozen(frozen.pid())
    frozen.patch(suspend=False)
    frozen.finish()
    running.finish()


def test_a_claim_outlives_a_killed_operator(site: Site) -> None:
    quick = site.start("quick", tier="scavenger", cpus=32, on="node-01")
    slow = site.start("slow", COUNT_THROUGH_SIGTERM, tier="scavenger", cpus=32, on="node-02")
    urgent = site.submit("urgent", tier="high", nodes=2, cpus=32)
    slow.wait_for_sigterm()
    quick.wait("Pending", reason="Preempted")
    assert urgent.wait("Pending", reason="Preempting")["claims"]

    site.cluster.kill("operator")
    site.cluster.start("operator")
    site.settle()
    slow.release()
    urgent.wait_for_ticks()
    for victim in (quick, slow):
        victim.wait("Pending", attempt=1, preemptions=1)
    assert not list(site.folder.glob("*.2.*.pid")), "a victim took the freed room back"


def test_jobs_outlive_a_killed_agent(site: Site) -> None:
    running = site.start("running", on="node-01")
    ending = site.start("ending", COUNT + "exit 5", on="node-01")
    pid = running.pid()

    site.cluster.kill("node-01")
    wait_for(lambda: not site.api.status("ComputeNode", "node-01").get("ready"))
    ending.release()
    wait_for(lambda: not is_alive(ending.pid()))
    running.wait_for_ticks()
    site.cluster.start("node-01")

    ending.wait("Failed", exitCode=5, attempt=1)
    running.wait_for_ticks()
    assert running.pid() == pid
    running.patch(cancel=True)
    running.wait("Cancelled", attempt=1)
    assert not is_alive(pid)


def test_jobs_and_the_operator_outlive_the_api_server(site: Site) -> None:
    operator = site.cluster.pid_of("operator")
    running = site.start("running")
    ending = site.start("ending")

    site.cluster.kill("apiserver")
    ending.release()
    wait_for(lambda: not is_alive(ending.pid()))
    site.cluster.start("apiserver")

    ending.wait("Succeeded", attempt=1)
    site.start("newcomer").finish()
    assert is_alive(running.pid()) and is_alive(operator)

"""Launches fail, by the node's fault or by the job's."""

from pathlib import Path

import pytest

from harness.faults import paused
from harness.namespaces import namespace
from harness.nodes import drained, extra_node
from harness.processes import text_of
from harness.site import Site
from harness.waiting import wait_for

pytestmark = pytest.mark.needs_root


def test_a_node_that_fails_every_launch_does_not_eat_the_queue(site: Site) -> None:
    blocker = site.start("blocker", nodes=2, cpus=32)
    with namespace("mount") as mounts, extra_node(site, "unmounted", prefix=mounts.prefix) as node:
        mounts.run("mount", "--types", "tmpfs", "--options", "mode=700", "closed", site.folder)
        array = site.submit("array", "echo $GIVEWAY_ARRAY_INDEX >> ran", cpus=32, array={"indices": "0-19"})
        wait_for(lambda: "launches in a row" in node.status.get("message", ""))
        blocker.finish()
        # Two failures may still be the job's own mistake.
        counts = array.wait("Failed")["array"]
        ran = site.read("ran").split()
        assert counts["failed"] == 2 and counts["succeeded"] == len(ran) == len(set(ran)) == 18


def test_a_node_that_cannot_start_supervisors_fails_no_job(site: Site) -> None:
    with extra_node(site, "exhausted") as node:
        nursery = int(text_of(Path(f"/proc/{node.pid}/task/{node.pid}/children")))
        with drained(site, *site.cluster.nodes):
            with paused(nursery):
                job = site.submit("once", "echo $GIVEWAY_NODE_NAME >> trace", requeue=False)
                [control] = wait_for(lambda: list(node.state.glob("runs/*.1/control")))
                control.with_name("launch.json").write_text("")  # as from a failing disk
            wait_for(lambda: "no supervisor could be started" in node.status.get("message", ""))
        [elsewhere] = job.wait("Succeeded")["nodes"]
        assert site.read("trace") == f"{elsewhere}\n" and elsewhere != "exhausted"


def test_a_mistyped_array_that_fits_one_node_fails_there(site: Site) -> None:
    with extra_node(site, "only") as node:
        array = site.submit("typo", command=["no-such-program"], on="only", array={"indices": "0-5"})
        assert array.wait("Failed", attempt=1)["array"]["failed"] == 6
        assert not node.status.get("message")


def test_one_users_typo_keeps_nobody_else_off_a_node(site: Site) -> None:
    site.add_account("careful")
    blocker = site.start("blocker", nodes=2, cpus=32)
    with extra_node(site, "free") as node:
        typo = site.submit("typo", command=["no-such-program"], cpus=32, array={"indices": "0-3"})
        wait_for(lambda: "launches in a row" in node.status.get("message", ""))
        other = site.start("other", user="careful", cpus=32)
        assert other.status["nodes"] == ["free"] and "launches in a row" in node.status["message"]
        blocker.finish()
        assert typo.wait("Failed")["array"]["failed"] == 4
        wait_for(lambda: not node.status.get("message"))
        other.finish()

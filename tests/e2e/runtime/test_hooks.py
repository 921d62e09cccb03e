"""A site's prolog, epilog and health check, and a job's own /tmp."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.job import COUNT
from harness.nodes import DECLARED, ExtraNode, drained, extra_node
from harness.processes import text_of
from harness.shell import administrator
from harness.site import Site
from harness.waiting import wait_for

pytestmark = pytest.mark.needs_root


def program(folder: Path, name: str, body: str) -> str:
    (folder / name).write_text(f"#!/bin/sh\n{body}\n")
    (folder / name).chmod(0o755)
    return f"--{name}={folder / name}"


def wait_for_message(node: ExtraNode, words: str) -> None:
    wait_for(lambda: words in node.status.get("message", ""), f"{node.name} to say {words!r}")


@pytest.mark.needs_one_thread
def test_prolog_and_epilog_run_as_root_around_the_job(site: Site, tmp_path: Path) -> None:
    note = f"echo $SLURM_SCRIPT_CONTEXT $(id -u) $SLURM_JOB_ID $SLURM_JOB_UID $SECRET >> {site.folder}/log"
    (site.folder / "log").touch()
    (site.folder / "log").chmod(0o666)
    flags = [*DECLARED, program(tmp_path, "prolog", note), program(tmp_path, "epilog", note)]
    with extra_node(site, "hooked", flags):
        job = site.submit("job", "echo job >> log", on="hooked", env=[{"name": "SECRET", "value": "mine"}])
        facts = f"0 {job.wait('Succeeded')['jobId']} {site.cluster.uid}"
        assert text_of(site.folder / "log") == f"prolog_slurmd {facts}\njob\nepilog_slurmd {facts}\n"


@pytest.mark.parametrize("body, words", [("echo scratch is not mounted; exit 3", "scratch is not mounted"),
                                         ("sleep 600", "did not finish within 1s")])
@pytest.mark.needs_one_thread
def test_a_prolog_that_fails_drains_the_node_and_costs_no_attempt(site: Site, tmp_path: Path, body: str,
                                                                  words: str) -> None:
    flags = [*DECLARED, program(tmp_path, "prolog", body), "--prolog-timeout=1s"]
    with extra_node(site, "broken", flags) as node:
        with drained(site, "node-01", "node-02"):
            job = site.submit("once", "echo ran $GIVEWAY_ATTEMPT ${SLURM_RESTART_COUNT-0}", requeue=False)
            wait_for_message(node, words)
            assert words in administrator(site)("sinfo -R -o %E")
        job.wait("Succeeded", attempt=1)
        assert job.output == "ran 1 0\n"


@pytest.mark.needs_one_thread
def test_no_node_of_a_job_begins_until_every_prolog_has_passed(site: Site, tmp_path: Path) -> None:
    with extra_node(site, "broken", [*DECLARED, program(tmp_path, "prolog", "sleep 1; exit 1")]) as node:
        with drained(site, "node-02"):
            job = site.submit("wide", "echo $GIVEWAY_NODE_NAME >> ran", nodes=2, requeue=False)
            wait_for_message(node, "prolog")
            job.wait("Pending")
            assert not (site.folder / "ran").exists()
        job.wait("Succeeded", attempt=1)
        assert sorted(text_of(site.folder / "ran").split()) == ["node-01", "node-02"]


@pytest.mark.needs_one_thread
def test_a_job_is_cancelled_in_its_prolog_and_the_epilog_still_runs(site: Site, tmp_path: Path) -> None:
    flags = [*DECLARED, program(tmp_path, "prolog", "touch $0.began; until [ -e $0.go ]; do sleep 0.1; done"),
             program(tmp_path, "epilog", "touch $0.ran")]
    with extra_node(site, "slow", flags) as node:
        job = site.submit("job", on="slow")
        wait_for((tmp_path / "prolog.began").exists)
        job.patch(cancel=True)
        job.wait("Stopping")
        (tmp_path / "prolog.go").touch()
        job.wait("Cancelled")
        assert (tmp_path / "epilog.ran").exists() and not list(site.folder.glob("job.*.pid"))
        assert not node.status.get("message")


@pytest.mark.needs_one_thread
def test_a_prolog_that_fails_for_one_user_leaves_nodes_to_the_others(site: Site, tmp_path: Path) -> None:
    site.add_account("full")
    flag = program(tmp_path, "prolog", '[ $SLURM_JOB_ACCOUNT != full ] || { echo over quota; exit 1; }')
    with ExitStack() as stack:
        nodes = [stack.enter_context(extra_node(site, f"n{each}", [*DECLARED, flag])) for each in range(6)]
        for node in nodes:
            site.submit(f"on-{node.name}", user="full", on=node.name)
            wait_for(lambda: node.status.get("message"))
        assert ["over quota" in node.status["message"] for node in nodes] == [True] * 4 + [False] * 2
        site.submit("other", "true", on="n5").wait("Succeeded")


@pytest.mark.needs_one_thread
def test_an_epilog_that_fails_drains_the_node_and_leaves_the_result(site: Site, tmp_path: Path) -> None:
    flag = program(tmp_path, "epilog", "echo GPU 3 hangs; exit 1")
    with extra_node(site, "dirty", [*DECLARED, flag]) as node:
        site.submit("job", "true", on="dirty").wait("Succeeded")
        wait_for_message(node, "GPU 3 hangs")
        site.submit("next", "true", on="dirty").wait("Pending", reason="NodesUnavailable")


def test_a_node_that_is_well_again_returns_unless_a_person_drained_it(site: Site, tmp_path: Path) -> None:
    illness = tmp_path / "health-check.ill"
    check = program(tmp_path, "health-check", "[ ! -e $0.ill ] || . $0.ill")
    with extra_node(site, "frail", [*DECLARED, check, "--health-interval=1s", "--health-timeout=1s"]) as node:
        running = site.start("running", on="frail")
        illness.write_text("echo /scratch is full; exit 1")
        wait_for_message(node, "/scratch is full")
        waiting = site.submit("waiting", "true", on="frail")
        waiting.wait("Pending", reason="NodesUnavailable")
        running.wait_for_ticks()
        illness.unlink()
        waiting.wait("Succeeded")

        illness.write_text("sleep 600")
        wait_for_message(node, "did not finish within 1s")
        administrator(site)("giveway drain frail --reason 'new fan'")
        illness.unlink()
        wait_for(lambda: not node.status.get("message"))
        site.submit("later", "true", on="frail").wait("Pending", reason="NodesUnavailable")
        assert "new fan" in administrator(site)("sinfo -R")


def test_a_program_that_others_can_change_is_refused(site: Site, tmp_path: Path) -> None:
    flag = program(tmp_path, "prolog", "true")
    (tmp_path / "prolog").chmod(0o777)
    with extra_node(site, "careless", [*DECLARED, flag], started=False) as node:
        node.launch()
        assert node.process and node.process.wait(30) != 0
        assert "--prolog: another user can change" in node.log


def test_each_job_has_a_tmp_of_its_own_which_goes_with_it(site: Site) -> None:
    before = set(Path("/tmp").glob("giveway-tmp-*"))
    mark = f"/tmp/{site.folder.name}.mark"
    with extra_node(site, "private", [*DECLARED, "--private-tmp"]):
        first = site.start("first", f"echo mine > {mark}; srun cat {mark}" + COUNT, on="private")
        assert first.output == "mine\n" and not Path(mark).exists()
        site.submit("second", f"test ! -e {mark}", on="private").wait("Succeeded")
        [own] = wait_for(lambda: len(made := set(Path("/tmp").glob("giveway-tmp-*")) - before) == 1 and made)
        first.finish()
        wait_for(lambda: not own.exists())
        assert first.output == "mine\n"

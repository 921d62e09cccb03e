"""The operator and the agent as programs: their options, probes, ends, and where and as whom they run."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

import pytest

from harness.cluster import BUILD, PROGRAMS, Cluster, local_cluster, public_folder, run
from harness.job import COUNT
from harness.processes import is_alive, running, text_of
from harness.site import NODE_LABEL, Site
from harness.waiting import wait_for


def is_ready(site: Site, node: str) -> bool:
    return bool(site.api.status("ComputeNode", node).get("ready"))


@contextmanager
def unprivileged_agent(site: Site, node: str, log: Path) -> Iterator[None]:
    """One more node, whose agent runs as the jobs' user and is not told its capacity."""
    cluster = site.cluster
    known = cluster.command_of("node-01")
    with public_folder() as folder:
        # That user may not be able to enter the checkout, and cannot read the cluster's secrets.
        shutil.copytree(PROGRAMS, folder / "bin", symlinks=True)
        for secret in ("giveway-ca.crt", "join-token"):
            os.chown(shutil.copy(cluster.directory / "secrets" / secret, folder), cluster.uid, cluster.gid)
        os.chown(folder, cluster.uid, cluster.gid)
        agent, state = f"{folder}/bin/giveway-agent", f"{folder}/state"
        command = [agent, "--operator", known[known.index("--operator") + 1], "--node-name", node,
                   "--ca-cert", f"{folder}/giveway-ca.crt", "--join-token-file", f"{folder}/join-token",
                   "--state-dir", state]
        as_user: dict[str, Any] = {"user": cluster.uid, "group": cluster.gid, "extra_groups": []}
        try:
            with running(command, log, cwd=folder, **as_user):
                wait_for(lambda: is_ready(site, node))
                site.api.patch("ComputeNode", node, {"metadata": {"labels": {NODE_LABEL: node}}})
                yield
        finally:
            with running([agent, "purge", "--state-dir", state], log, cwd=folder, **as_user) as purge:
                purge.wait(timeout=60)


@pytest.mark.parametrize("program", ["giveway-operator", "giveway-agent", "giveway"])
def test_help_and_version(program: str) -> None:
    assert "--version" in run(PROGRAMS / program, "--help")
    assert re.search(r"\d+\.\d+\.\d+", run(PROGRAMS / program, "--version"))


@pytest.mark.parametrize("program", ["giveway-operator", "giveway-agent"])
def test_a_wrong_option_is_refused_with_a_reason(program: str) -> None:
    assert "--" in run(PROGRAMS / program, "--no-such-option", fails=True)


def test_probes(cluster: Cluster) -> None:
    assert [cluster.probe(path) for path in ("/healthz", "/readyz", "/nothing")] == [200, 200, 404]


def test_nodes_show_what_their_agents_declared(cluster: Cluster) -> None:
    capacities = [cluster.api.status("ComputeNode", node)["capacity"] for node in cluster.nodes]
    assert capacities == 2 * [{"cpus": 32, "memory": "128Gi", "gpus": 2}]


@pytest.mark.parametrize("part", ["operator", "node-01"])
def test_sigterm_is_a_clean_stop_that_leaves_jobs_running(site: Site, part: str) -> None:
    cluster = site.cluster
    job = site.start("bystander", on="node-01")
    cluster.stop(part)
    # Only a parent learns the exit status, so the part is run from here.
    with running(["env", *cluster.command_of(part)], cluster.directory / "logs" / f"{part}.log") as process:
        site.submit("proof-of-life", "true", on="node-01").wait("Succeeded")
        process.terminate()
        assert process.wait(timeout=60) == 0
    cluster.start(part)
    job.wait_for_ticks()
    job.finish()


@pytest.mark.needs_root
def test_an_unprivileged_agent_runs_its_own_users_jobs_without_cgroups(site: Site, tmp_path: Path) -> None:
    site.api.ensure_namespace("other")
    member = {"namespace": "other", "uid": 4242, "gid": 4242, "home": "/tmp"}
    site.api.create("Account", "other", {"members": [member]})
    with unprivileged_agent(site, "plain", tmp_path / "agent.log"):
        assert "cgroup" in text_of(tmp_path / "agent.log")
        assert 1 <= site.api.status("ComputeNode", "plain")["capacity"]["cpus"] <= (os.cpu_count() or 1)

        job = site.start("own", "sleep 600 & echo $! > child" + COUNT, memory="64Mi", on="plain")
        job.patch(suspend=True)
        job.wait_until_frozen("SuspendedByUser")
        job.patch(suspend=False)
        job.wait_for_ticks()
        job.patch(cancel=True)
        job.wait("Cancelled")
        assert not is_alive(job.pid()) and not is_alive(int(site.read("child")))

        foreign = site.submit("foreign", user="other", memory="64Mi", on="plain")
        assert "4242" in foreign.wait("Failed", reason="LaunchFailed")["message"]


def test_installed_programs_run_away_from_the_checkout() -> None:
    with public_folder() as prefix:
        run("cmake", "--install", BUILD, "--prefix", prefix)
        with local_cluster("--nodes", "1", programs=prefix / "bin") as cluster:
            for part in ("operator", "node-01"):
                assert Path(f"/proc/{cluster.pid_of(part)}/exe").resolve().is_relative_to(prefix.resolve())
            job = Site(cluster).submit("installed", script="#!/bin/sh\nsrun echo from a step\n")
            job.wait("Succeeded")
            assert job.output == "from a step\n"

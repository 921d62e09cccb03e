"""Input past the limits is refused, and neither a malformed object nor a slow peer stops the rest."""

import socket
import struct
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from harness.api import path_of
from harness.faults import MOST_WAITING_JOBS
from harness.job import KIND
from harness.namespaces import split_address
from harness.nodes import node_status, operator_flag
from harness.peers import CAPACITY, connected, framed, join
from harness.processes import is_alive, text_of
from harness.site import Site
from harness.waiting import wait_for


@pytest.mark.parametrize("field, spec", [
    ("spec.script", {"script": "#" * 200_001}),
    ("spec.env", {"env": [{"name": f"V{number}"} for number in range(4097)]}),
    (r"spec.env\[0\].value", {"env": [{"name": "V", "value": "x" * 130_001}]}),
], ids=["script", "variables", "value"])
def test_a_job_past_a_limit_is_refused_by_name(site: Site, field: str, spec: dict[str, Any]) -> None:
    with pytest.raises(AssertionError, match=f"{field}: Too (long|many)"):
        site.submit("huge", **spec)


def test_the_longest_script_runs_and_too_large_an_array_fails_at_once(site: Site) -> None:
    env = [{"name": f"V{number}", "value": "x" * (130_000 if number == 0 else 1)} for number in range(300)]
    large = site.submit("large", script="echo ${#V0} $V299\n".ljust(200_000, "#"), env=env)
    array = site.submit("array", array={"indices": "0-100000"})
    assert "100000" in array.wait("Failed", reason="InvalidSpec")["message"].replace(",", "")
    large.wait("Succeeded")
    assert large.output == "130000 x\n" and not array.has_started


def test_a_step_past_its_limit_is_refused_and_the_job_goes_on(site: Site) -> None:
    job = site.submit("wordy", script="""#!/bin/bash
        ulimit -s 65536  # or the kernel refuses first
        for count in 42 41; do
            srun sh -c 'echo "got $#"' - $(printf '%0100000d ' $(seq $count)) || echo "exit $?"
        done""")
    job.wait("Succeeded")
    refusal, *rest = job.output.splitlines()
    assert "command and environment" in refusal and "4 MiB" in refusal
    assert rest == ["exit 1", "got 41"]


def test_an_account_with_too_many_waiting_jobs_keeps_no_other_out(site: Site) -> None:
    site.add_account("greedy")
    held = [site.submit(f"held-{number}", hold=True, user="greedy") for number in range(MOST_WAITING_JOBS)]
    held[-1].wait("Pending", reason="Held")
    extra = site.submit("extra", user="greedy")
    assert str(MOST_WAITING_JOBS) in extra.wait("Failed", reason="TooManyJobs")["message"]
    site.start("modest").finish()
    assert not extra.has_started


def test_a_message_too_long_too_deep_or_malformed_ends_only_its_link(site: Site, tmp_path: Path) -> None:
    cluster = site.cluster
    operator, job = cluster.pid_of("operator"), site.start("bystander", tier="scavenger")
    identity = join(cluster, "babbler", tmp_path)
    for sender, sent, complaint in [
        (None, struct.pack("!I", (64 << 10) + 1), "the limit is 65536"),
        (identity, struct.pack("!I", (16 << 20) + 1), "the limit is 16777216"),
        (identity, framed(b"[" * 500_000 + b"]" * 500_000), "nested over 64 deep"),
        (identity, framed(b'{"type": "Report", "body": {"runs": 7}}'), "runs must be"),
        (None, framed(b"\xff\x00"), "bad JSON"),
    ]:
        with connected(cluster, sender) as peer:
            peer.write(sent)
            assert peer.read() == b""
        wait_for(lambda: complaint in text_of(cluster.directory / "logs/operator.log"), complaint)
    job.wait_for_ticks()
    job.finish()
    assert is_alive(operator)


def test_malformed_stored_objects_stop_nothing_else(site: Site) -> None:
    site.cluster.stop("operator")
    broken = site.submit("broken")
    site.api.create("ComputeNode", "broken", {})
    site.api.request("PATCH", path_of(KIND, "broken", "default") + "/status",
                     {"status": {"peakMemory": "lots"}})
    site.api.request("PATCH", path_of("ComputeNode", "broken") + "/status",
                     {"status": {"ready": True, "capacity": {"cpus": 1, "memory": "lots"}}})
    site.cluster.start("operator")
    site.start("sound").finish()
    broken.wait_for_event("Unreadable")
    assert not broken.has_started
    site.api.request("PATCH", path_of("ComputeNode", "broken") + "/status",
                     {"status": {"capacity": {"memory": "1Gi"}}})
    wait_for(lambda: not node_status(site, "broken").get("ready"), "a node with no agent not to be ready")


@pytest.mark.parametrize("damage", [{"peakMemory": "lots"}, {"tasks": [{"ordinal": 7, "phase": "Running"}]}],
                         ids=["quantity", "task"])
def test_processes_outlive_a_job_or_a_node_that_cannot_be_read(site: Site, damage: dict[str, Any]) -> None:
    job, guest = site.start("garbled", on="node-01"), site.start("guest", on="node-02")
    of_job = path_of(KIND, "garbled", "default") + "/status"
    of_node = path_of("ComputeNode", "node-02") + "/status"
    site.cluster.stop("operator")
    sound = {field: job.status.get(field) for field in damage}
    site.api.request("PATCH", of_job, {"status": damage})
    site.api.request("PATCH", of_node, {"status": {"capacity": {"memory": "lots"}}})
    site.cluster.start("operator")
    wait_for(lambda: "default/garbled" in node_status(site, "node-01").get("message", ""))
    wait_for(lambda: "cannot read" in text_of(site.cluster.directory / "logs/node-02.log"))
    job.wait_for_ticks()
    guest.wait_for_ticks()

    site.api.request("PATCH", of_job, {"status": sound})
    site.api.request("PATCH", of_node, {"status": {"capacity": None, "keyFingerprint": None}})
    site.start("afterwards", nodes=2).finish()
    wait_for(lambda: node_status(site, "node-02").get("keyFingerprint"))
    for survivor in (job, guest):
        assert is_alive(survivor.pid())
        survivor.finish()


def test_slow_peers_stop_nothing_else(site: Site, tmp_path: Path) -> None:
    cluster = site.cluster
    with ExitStack() as peers:
        for flag in ("--listen", "--metrics-listen", "--logs-listen"):
            for _ in range(20):
                silent = socket.create_connection(split_address(operator_flag(cluster, flag)))
                peers.enter_context(silent).sendall(b"\x16")
        peers.enter_context(connected(cluster)).write(struct.pack("!I", 1000) + b"{")
        deaf = peers.enter_context(connected(cluster, join(cluster, "deaf", tmp_path)))
        deaf.send("Hello", capacity=CAPACITY)
        deaf.send("Report")
        deaf.write(framed(b'{"type": "Ping", "body": {}}') * 20_000)  # and it reads none of the answers

        job = site.start("prompt", nodes=2, cpus=32)
        assert cluster.probe("/healthz") == 200
        job.finish()
        wait_for(lambda: "not connected" in node_status(site, "deaf").get("message", ""))


def test_a_peer_that_talks_and_never_reads_is_dropped(site: Site, tmp_path: Path) -> None:
    cluster = site.cluster
    pings = framed(b'{"type": "Ping", "body": {}}') * 50_000
    with connected(cluster, join(cluster, "chatty", tmp_path)) as peer:
        peer.send("Hello", capacity=CAPACITY)
        peer.send("Report")

        def pings_until_dropped() -> bool:
            peer.write(pings)
            return "it does not read" in text_of(cluster.directory / "logs/operator.log")

        wait_for(pings_until_dropped)
        wait_for(lambda: "not connected" in node_status(site, "chatty").get("message", ""))
    site.start("afterwards", nodes=2).finish()

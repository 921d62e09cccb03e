"""A submission is stored once, or its user is told that it is not; and nobody's flood holds up another."""

import json
import os
import resource
import socket
import struct
import threading
from contextlib import ExitStack, contextmanager
from typing import Callable, Iterator

import pytest

from harness.api import manifest
from harness.faults import paused
from harness.job import KIND, Job
from harness.peers import framed, question
from harness.people import Campus
from harness.shell import Shell, administrator
from harness.waiting import DEADLINE_SECONDS, wait_for


def connect_as(campus: Campus, name: str, path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    os.seteuid(campus.database.uids[name])
    try:
        connection.connect(path)
    finally:
        os.seteuid(0)
    connection.settimeout(DEADLINE_SECONDS)
    return connection


def read_frame(connection: socket.socket) -> bytes:
    with connection.makefile("rb") as file:
        head = file.read(4)
        return head and file.read(struct.unpack("!I", head)[0])


@contextmanager
def tapped(campus: Campus, disturb: Callable[[Callable[[], socket.socket]], None]) -> Iterator[Shell]:
    """Ada's shell. Her first submission goes to `disturb` as a function that sends it, and gets no answer."""
    ada = campus.login("ada")
    disturbances = [disturb]

    def serve(listener: socket.socket) -> None:
        while asked := read_frame(command := listener.accept()[0]):
            def send() -> socket.socket:
                agent = connect_as(campus, "ada", ada.env["GIVEWAY_SOCKET"])
                agent.sendall(framed(asked))
                return agent

            with command:
                if b'"SubmitJob"' in asked and disturbances:
                    disturbances.pop()(send)
                    continue
                with send() as agent:
                    command.sendall(framed(read_frame(agent)))

    with socket.create_server(path := str(ada.folder / "tap"), family=socket.AF_UNIX) as listener:
        os.chmod(path, 0o666)
        server = threading.Thread(target=serve, args=[listener], daemon=True)
        server.start()
        yield ada.with_env(GIVEWAY_SOCKET=path)
        connect_as(campus, "ada", path).close()
        server.join()
        os.unlink(path)
    assert not disturbances


def assert_stored_once(campus: Campus, printed: str) -> None:
    [job] = [job for job in campus.api.items(KIND) if job["spec"]["displayName"] == "once"]
    assert str(job["status"]["jobId"]) == printed.strip()


def test_when_the_answer_is_lost(campus: Campus) -> None:
    def lose_the_answer(send: Callable[[], socket.socket]) -> None:
        with send() as agent:
            read_frame(agent)
        campus.api.delete("Account", "physics")  # a refusal would now be untrue

    with tapped(campus, lose_the_answer) as ada:
        assert_stored_once(campus, ada("sbatch --parsable -H -J once --wrap true"))


@pytest.mark.parametrize("dying", ["operator", "login-01"])
@pytest.mark.parametrize("stuck", ["operator", "etcd"])
def test_when_a_part_dies_in_the_middle(campus: Campus, stuck: str, dying: str) -> None:
    cluster = campus.cluster

    def kill_meanwhile(send: Callable[[], socket.socket]) -> None:
        with paused(cluster.pid_of(stuck)), send():
            if stuck == "etcd":  # calls are taken in order, so this answer shows that the write has begun
                campus.login("ada")("squeue")
            cluster.kill(dying)
        cluster.start(dying)

    campus.sbatch("ada", "-H -J earlier --wrap true")
    with tapped(campus, kill_meanwhile) as ada:
        assert_stored_once(campus, ada("sbatch --parsable -H -J once --wrap true"))


@pytest.mark.slow
def test_without_an_operator_the_user_is_told_that_nothing_was_submitted(campus: Campus) -> None:
    ada = campus.login("ada")
    campus.cluster.stop("operator")
    assert "has no connection to the operator" in ada.fails("sbatch --wrap true")
    campus.cluster.start("operator")
    assert campus.api.items(KIND) == []


def test_a_command_waits_for_an_operator_that_is_away(campus: Campus) -> None:
    ada = campus.login("ada")
    campus.cluster.stop("operator")
    with ada.background("sbatch -J once --wait --wrap true", "said") as waiting:
        wait_for(lambda: "trying again" in (ada.folder / "said").read_text())
        campus.cluster.start("operator")
        assert waiting.wait(DEADLINE_SECONDS) == 0
    assert_stored_once(campus, (ada.folder / "said").read_text().split()[-1])


def test_a_command_waits_while_the_operator_is_denied_its_rights(campus: Campus) -> None:
    """As it is for a moment after the API server's start."""
    ada, role = campus.login("ada"), "/apis/rbac.authorization.k8s.io/v1/clusterroles/giveway-operator"
    rules = campus.api.request("GET", role)["rules"]
    fewer = [rule for rule in rules if rule["resources"] != ["preemptiblejobs"]]
    campus.api.request("PATCH", role, {"rules": fewer})
    try:
        may_it = "kubectl auth can-i create pjob --as=system:serviceaccount:giveway-system:giveway-operator"
        wait_for(lambda: administrator(campus).run(may_it).stdout == "no\n")
        with ada.background("sbatch -J once --wait --wrap true", "said") as waiting:
            wait_for(lambda: "trying again" in (ada.folder / "said").read_text())
            campus.api.request("PATCH", role, {"rules": rules})
            assert waiting.wait(DEADLINE_SECONDS) == 0
    finally:
        campus.api.request("PATCH", role, {"rules": rules})
    assert_stored_once(campus, (ada.folder / "said").read_text().split()[-1])


def test_only_a_commands_job_is_stored_without_managers(campus: Campus) -> None:
    def has_managers(job: Job) -> bool:
        job.wait("Succeeded")
        return "managedFields" in campus.api.get(KIND, job.name, job.namespace)["metadata"]

    assert has_managers(campus.submit("plain", "true"))
    wait_for(lambda: not has_managers(campus.sbatch("ada", "--wrap true")), "the policy to take effect")


def test_an_interrupted_command_says_that_nothing_was_submitted(campus: Campus) -> None:
    ada = campus.login("ada")
    campus.cluster.stop("operator")
    for command in ("sbatch --wrap true", "srun true"):
        with ada.background(command, "said") as waiting:
            wait_for(lambda: "trying again" in (ada.folder / "said").read_text())
            waiting.terminate()
            assert waiting.wait(DEADLINE_SECONDS) != 0
        assert "the job was not submitted" in (ada.folder / "said").read_text()
    campus.cluster.start("operator")
    assert campus.api.items(KIND) == []


def test_the_largest_script_and_environment_pass_and_more_is_refused(campus: Campus) -> None:
    ada = campus.login("ada")
    (ada.folder / "long.sh").write_text("#!/bin/sh\necho ${#V1}\n" + "#" * 199_000 + "\n")
    heavy = ada.with_env(**{f"V{number}": "x" * 100_000 for number in range(4)})
    assert campus.job(heavy("sbatch --parsable --wait long.sh")).output == "100000\n"
    assert "larger than the limit" in heavy.with_env(A="x" * 100_000, B="x" * 100_000).fails("sbatch long.sh")
    (ada.folder / "huge.json").write_text(json.dumps(manifest(KIND, "j", {"command": ["x" * 100_000] * 30})))
    assert "larger than the limit of 2Mi" in ada.fails("giveway submit huge.json")


@pytest.mark.parametrize("sent", [b"", b"P", b"P{", b"P\xff\xfe", b"P" + b"[" * 100_000, b'P{"type": 1}',
                                  b"P[" + b"{}," * 600_000 + b"{}]",
                                  b"P" + question("SubmitJob", job={"metadata": {}}).encode()],
                         ids=lambda sent: repr(sent[:12]))
def test_nonsense_at_the_socket_gets_an_error(campus: Campus, sent: bytes) -> None:
    ada = campus.login("ada")
    with connect_as(campus, "ada", ada.env["GIVEWAY_SOCKET"]) as agent:
        agent.sendall(framed(sent))
        assert read_frame(agent).startswith(b"400")
    ada("squeue")


def test_one_users_idle_connections_and_endless_calls_keep_nobody_else_out(campus: Campus) -> None:
    bo, ada = campus.login("bo"), campus.login("ada")
    with ExitStack() as connections:
        resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
        for _ in range(2100):
            last = connections.enter_context(connect_as(campus, "bo", bo.env["GIVEWAY_SOCKET"]))
        assert read_frame(last).startswith(b"429")
        ada("sbatch --wait --wrap true")

    def waited() -> float:
        return campus.cluster.metrics().total("giveway_call_wait_seconds_total")

    before = waited()
    with bo.background("sh -c 'while giveway check; do :; done'", "flood"):
        wait_for(lambda: waited() > before + 0.5, "bo to be slowed")
        ada("sbatch --wait --wrap true")

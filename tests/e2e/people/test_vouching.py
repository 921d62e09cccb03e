"""For whom a node may speak. The test takes an agent's place, as someone would who had captured its node."""

import json
from contextlib import contextmanager
from typing import Callable, Iterator

import pytest

from harness.api import Json
from harness.job import KIND
from harness.nodes import extra_node
from harness.peers import CAPACITY, connected, join, question
from harness.people import Campus
from harness.shell import Shell

SUBMISSION = question("SubmitJob", job={
    "metadata": {"name": "planted", "annotations": {"giveway.dev/submission": "mark"}},
    "spec": {"command": ["id"], "workingDir": "/tmp", "output": "/dev/null", "excludeNodes": ["captured"]}})

Speak = Callable[[Json, str], Json]


@contextmanager
def captured_node(campus: Campus, **spec: object) -> Iterator[Speak]:
    campus.api.create("ComputeNode", "captured", spec)
    campus.settle()
    with connected(campus.cluster, join(campus.cluster, "captured", campus.folder)) as peer:
        def speak(caller: Json, asked: str) -> Json:
            peer.send("RelayedCall", request=1, caller=caller, question=asked)
            while (message := peer.receive())["type"] != "RelayedAnswer":
                pass
            return message

        peer.send("Hello", capacity=CAPACITY, protocol=2)
        yield speak


def person(campus: Campus, name: str) -> Json:
    return {"login": name, "uid": campus.database.uids[name], "groups": campus.database.groups_of[name]}


def test_a_compute_node_cannot_speak_for_a_user_who_has_no_run_on_it(campus: Campus) -> None:
    elsewhere = campus.sbatch("ada", "--wrap 'sleep 1000'")
    elsewhere.wait("Running")
    uid = campus.api.get(KIND, elsewhere.name, elsewhere.namespace)["metadata"]["uid"]
    with captured_node(campus) as speak:
        for asked in (SUBMISSION, question("ListJobs"), question("ChangeJob", uid=uid,
                                                                 change={"cancel": True})):
            answer = speak(person(campus, "ada"), json.dumps({**json.loads(asked), "jobUid": uid}))
            assert answer["status"] == 403 and "has no job there" in answer["body"]
    assert len(campus.api.items(KIND)) == 1


def test_a_compute_nodes_socket_serves_a_user_only_while_they_run_there(campus: Campus) -> None:
    ada = campus.login("ada")
    there = ada.with_env(GIVEWAY_SOCKET=ada.env["GIVEWAY_SOCKET"].replace("login-01", "node-01"))
    assert "node-01 is not a login node" in there.fails("sbatch --wrap true")
    job = campus.sbatch("ada", "-w node-01 --wrap 'sleep 1000'")
    job.wait("Running")
    there(f"scancel {job.status['jobId']}")
    job.wait("Cancelled")
    assert "has no job there" in there.fails("squeue")


@pytest.mark.parametrize("is_login", [True, False])
def test_no_node_speaks_for_root(campus: Campus, is_login: bool) -> None:
    campus.api.create("Account", "wheel", {"members": [{"user": "root"}, {"group": "root"}]})
    with captured_node(campus, login=is_login) as speak:
        for login in ("root", "ada"):
            assert speak({"login": login, "uid": 0, "groups": ["root", "physics"]}, SUBMISSION)["status"] \
                == 403
    assert campus.api.items(KIND) == []


@pytest.mark.parametrize("claim, complaint", [
    ({"login": "daemon", "uid": 1, "groups": ["physics"]}, "does not have daemon in the group physics"),
    ({"login": "J_Smith", "uid": 1, "groups": ["physics"]}, "has no user J_Smith with uid 1"),
])
def test_a_login_node_cannot_make_a_member_of_a_system_account(
        campus: Campus, claim: Json, complaint: str) -> None:
    with captured_node(campus, login=True) as speak:
        [job] = json.loads(speak(claim, SUBMISSION)["body"])["jobs"]
    assert complaint in campus.job(job["status"]["jobId"]).wait("Failed", reason="LaunchFailed")["message"]


def test_only_an_administrator_makes_a_login_node(campus: Campus) -> None:
    ada = campus.login("ada")
    with extra_node(campus, "upstart", ["--login-only"]) as node:
        there = Shell(ada.folder, {**ada.env, "GIVEWAY_SOCKET": f"{node.state}/spool/bin/socket"}, ada.prefix)
        assert "upstart is not a login node" in there.fails("squeue")
        assert "until an administrator sets its spec.login" in node.status["message"]
        campus.configure_node("upstart", login=True)
        assert "upstart" not in there("sinfo -N")

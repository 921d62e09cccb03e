"""What the API server accepts as spec.interactive."""

import json

import pytest

from harness.api import Json, manifest
from harness.cluster import Cluster
from harness.job import KIND
from harness.people import Campus, Database

HOLDS_NODES = {"interactive": {}, "requeue": False}
NOT_WITH_IT = "an interactive job needs requeue false"


@pytest.mark.parametrize("changes, complaint", [
    ({"command": ["true"]}, "neither with interactive"),
    ({"script": "true"}, "neither with interactive"),
    ({"requeue": True}, NOT_WITH_IT),
    ({"requeue": None}, NOT_WITH_IT),
    ({"array": {"indices": "1-2"}}, NOT_WITH_IT),
    ({"checkpoint": True}, NOT_WITH_IT),
    ({"output": "out"}, NOT_WITH_IT),
    ({"error": "err"}, NOT_WITH_IT),
    ({"interactive": {"keyDigest": "secret"}}, "spec.interactive.keyDigest"),
    ({"interactive": {"abandonAfter": "0s"}}, "spec.interactive.abandonAfter"),
    ({"interactive": {"abandonAfter": "soon"}}, "spec.interactive.abandonAfter"),
], ids=str)
def test_it_is_refused_with(grounds: tuple[Cluster, Database], changes: Json, complaint: str) -> None:
    spec = {name: value for name, value in {**HOLDS_NODES, **changes}.items() if value is not None}
    document = json.dumps(manifest(KIND, "job", spec))
    assert complaint in grounds[0].kubectl("create", "--dry-run=server", "-f-", stdin=document, fails=True)


def test_it_has_a_default_and_cannot_be_changed(campus: Campus) -> None:
    created = campus.api.create(KIND, "job", {**HOLDS_NODES, "hold": True}, "default")
    assert created["spec"]["interactive"] == {"abandonAfter": "5m"}
    for change in ({"interactive": {"keyDigest": 64 * "0"}}, {"interactive": {"abandonAfter": "1h"}},
                   {"interactive": None, "command": ["true"]}):
        assert "interactive is immutable" in campus.cluster.kubectl(
            "patch", "pjob", "job", "--type=merge", "-p", json.dumps({"spec": change}), fails=True)


def test_a_phase_sent_along_does_not_get_a_change_past_the_rules(campus: Campus) -> None:
    campus.api.create(KIND, "job", {**HOLDS_NODES, "hold": True}, "default")
    change = {"spec": {"interactive": {"abandonAfter": "1h"}}, "status": {"phase": "Running"}}
    assert "interactive is immutable" in campus.cluster.kubectl(
        "patch", "pjob", "job", "--type=merge", "-p", json.dumps(change), fails=True)

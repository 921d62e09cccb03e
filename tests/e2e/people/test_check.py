"""giveway check."""

from pathlib import Path

from harness.clocks import ahead_by
from harness.cluster import REPOSITORY, run
from harness.faults import own_operator
from harness.nodes import DECLARED, extra_node, operator_flag
from harness.peers import CAPACITY, connected, join
from harness.people import Campus
from harness.shell import administrator
from harness.waiting import wait_for


def problems(campus: Campus, options: str = "") -> str:
    result = administrator(campus).run(f"giveway check {options}")
    assert result.returncode == 1, result
    return result.stdout


def test_a_sound_installation_has_no_problem(campus: Campus) -> None:
    assert administrator(campus)("giveway check") == "No problem found.\n"
    assert "Not examined: the API server and etcd" in campus.login("ada")("giveway check")
    assert "Not examined: etcd's size" in campus.with_kubeconfig("lab")("giveway check")


def test_members_who_are_nobody_are_named(campus: Campus) -> None:
    members = [{"user": "ada"}, {"user": "adda"}, {"group": "physcis"},
               {"namespace": "lost", "uid": 9, "gid": 9}]
    campus.api.create("Account", "typos", {"members": members, "coordinators": ["cheif", "bo"]})
    campus.settle()
    said = problems(campus)
    for name in ("member adda is unknown", "group physcis is", "coordinator cheif is",
                 "lost is no namespace"):
        assert name in said
    assert "4 problems found" in said


def test_etcds_size_and_a_missing_policy(campus: Campus) -> None:
    campus.cluster.kubectl("delete", "validatingadmissionpolicybinding", "giveway-jobs")
    try:
        said = problems(campus, "--etcd-quota 100Ki")
    finally:
        campus.cluster.kubectl("apply", "--server-side", "--filename", REPOSITORY / "deploy/policies.yaml")
    assert "Kubernetes stops when it is full" in said and "giveway-jobs: It is missing or not bound" in said


def test_a_wrong_clock_and_limits_that_a_node_cannot_enforce(campus: Campus, tmp_path: Path) -> None:
    without_cgroups = ["unshare", "--mount", "sh", "-c", 'umount -R /sys/fs/cgroup && exec "$@"', "-"]
    with extra_node(campus, "odd", DECLARED, [*without_cgroups, "env", *ahead_by(3600, tmp_path)]):
        said = problems(campus)
    assert "odd: Jobs are not held to their limits on memory, pids, cpu." in said
    assert "odd: The clock is 59m59s ahead" in said or "odd: The clock is 1h ahead" in said


def test_an_agent_of_another_version_and_parts_that_are_away(campus: Campus) -> None:
    with connected(campus.cluster, join(campus.cluster, "ancient", campus.folder)) as peer:
        peer.send("Hello", capacity=CAPACITY, version="0.0.1")
        campus.cluster.stop("login-01")
        said = problems(campus)
    assert "ancient: The agent has the version 0.0.1" in said and "login-01: The agent is not connected" \
        in said
    assert "physics: It has Unix users or groups, but no login node is connected" in said
    campus.cluster.stop("operator")
    assert "The operator: It does not answer" in problems(campus)


def test_an_authority_near_its_expiry(campus: Campus) -> None:
    cluster, own = campus.cluster, operator_flag(campus.cluster, "--ca-cert")
    brief = campus.folder / "brief.crt"
    run("openssl", "x509", "-in", own, "-key", operator_flag(cluster, "--ca-key"), "-days", 30, "-out", brief)
    cluster.stop("operator")
    with own_operator(campus, [str(brief) if word == own else word
                               for word in cluster.command_of("operator")]):
        wait_for(lambda: "The authority: Its certificate expires" in problems(campus))

"""What kubectl and GitOps tools see of every kind: conditions, generations and columns."""

import json
import re
from contextlib import closing
from typing import Any

from harness.api import Json, path_of
from harness.job import KIND, Job
from harness.nodes import extra_node
from harness.site import Site
from harness.waiting import DEADLINE_SECONDS, wait_for

# For each kind, a spec and a change to it.
RULES: dict[str, tuple[Json, Json]] = {
    "JobTier": ({"priority": 1, "preempts": ["scavenger", "stateful"]}, {"gracePeriod": "7s"}),
    "Account": ({"budget": {"cpuTime": "100h"}}, {"shares": 7}),
    "ComputePool": ({"accounts": ["default", "sample"], "tiers": ["normal", "high"]}, {"maxNodes": 7}),
    "License": ({"count": 1}, {"count": 7}),
    "Reservation": ({"nodes": ["node-01", "node-02"], "accounts": ["default", "sample"]},
                    {"end": "2099-01-01T00:00:00Z"}),
}


def wait(site: Site, what: str, condition: str) -> None:
    """kubectl passes over a condition that is for an earlier generation."""
    __tracebackhide__ = True
    site.cluster.kubectl("wait", what, f"--for=condition={condition}", f"--timeout={DEADLINE_SECONDS:g}s")


def conditions_of(site: Site, kind: str, name: str, namespace: str = "") -> dict[str, Json]:
    """Waits until the status is for the latest spec."""
    def current() -> Json:
        found = site.api.get(kind, name, namespace)
        return found if found.get("status", {}).get("observedGeneration") == found["metadata"][
            "generation"] else {}

    status = wait_for(current, f"the status of {kind} {name} to catch up")["status"]
    for condition in status["conditions"]:
        assert condition["observedGeneration"] == status["observedGeneration"], status
        assert re.fullmatch("[A-Z][A-Za-z]+", condition["reason"]) and condition["lastTransitionTime"], status
    return {condition["type"]: condition for condition in status["conditions"]}


def holding(site: Site, job: Job) -> set[str]:
    conditions = conditions_of(site, KIND, job.name, job.namespace)
    assert conditions.keys() >= {"Admitted", "Running", "Suspended"}
    return {name for name, condition in conditions.items() if condition["status"] == "True"}


def make_rules(site: Site) -> None:
    for kind, (spec, _) in RULES.items():
        site.api.create(kind, "sample", spec)


def test_a_jobs_conditions_follow_its_life(site: Site) -> None:
    blocker = site.start("blocker", nodes=2, cpus=32)
    job = site.submit("followed", hold=True)
    wait(site, "pjob/followed", "Admitted=false")
    assert holding(site, job) == set()
    job.patch(hold=False)
    wait(site, "pjob/followed", "Admitted")
    assert holding(site, job) == {"Admitted"}
    blocker.finish()
    wait(site, "pjob/followed", "Running")
    assert holding(site, job) == {"Admitted", "Running"}
    job.patch(suspend=True)
    wait(site, "pjob/followed", "Suspended")
    assert holding(site, job) == {"Admitted", "Suspended"}
    job.patch(suspend=False, ttlAfterFinished="1h")
    job.release()
    wait(site, "pjob/followed", "Complete")
    assert holding(site, job) == {"Admitted", "Complete"}
    job.patch(ttlAfterFinished="2h")
    wait(site, "pjob/followed", "Complete")
    assert holding(site, job) == {"Admitted", "Complete"}
    job.patch(restartRequest=1)
    wait(site, "pjob/followed", "Running")
    assert holding(site, job) == {"Admitted", "Running"}
    job.patch(cancel=True)
    wait(site, "pjob/followed", "Failed")
    assert holding(site, job) == {"Admitted", "Failed", "Stalled"}


def test_a_job_that_may_not_run_is_not_admitted_and_says_why(site: Site) -> None:
    specs: dict[str, dict[str, Any]] = {
        "UnknownTier": {"tier": "gold"}, "TooLarge": {"cpus": 1000}, "Held": {"hold": True},
        "Dependency": {"dependsOn": [{"job": "absent"}]}, "Licenses": {"licenses": {"absent": 1}}}
    jobs = {reason: site.submit(reason.lower(), **spec) for reason, spec in specs.items()}
    for reason, job in jobs.items():
        status = job.wait("Pending", reason=reason)
        admitted = conditions_of(site, KIND, job.name, "default")["Admitted"]
        assert [admitted[key] for key in ("status", "reason", "message")] == [
            "False", reason, status["message"]]
    jobs["Held"].patch(cancel=True)
    jobs["Held"].wait("Cancelled")
    assert holding(site, jobs["Held"]) == {"Failed", "Stalled"}


def test_a_change_that_alters_nothing_else_is_acknowledged(site: Site) -> None:
    jobs = [site.start("running"), site.submit("held", hold=True), site.submit("failed", "exit 1"),
            site.submit("array", "true", array={"indices": "1-2"})]
    jobs[2].wait("Failed")
    jobs[3].wait("Succeeded")
    for job in jobs:
        job.patch(ttlAfterFinished="1h")
    assert [holding(site, job) - {"Admitted"} for job in jobs] == [
        {"Running"}, set(), {"Failed", "Stalled"}, {"Complete"}]


def test_every_rule_is_ready_for_its_latest_spec(site: Site) -> None:
    make_rules(site)
    for kind, (_, change) in RULES.items():
        first = conditions_of(site, kind, "sample")["Ready"]
        site.api.patch(kind, "sample", {"spec": change})
        wait(site, f"{kind}/sample", "Ready")
        assert conditions_of(site, kind, "sample")["Ready"]["observedGeneration"] == 2
        assert first["observedGeneration"] == 1


def test_an_account_is_not_ready_without_its_parent(site: Site) -> None:
    site.api.create("Account", "child", {"parent": "mother"})
    wait(site, "account/child", "Ready=false")
    assert "mother" in conditions_of(site, "Account", "child")["Ready"]["message"]
    site.api.create("Account", "mother", {})
    wait(site, "account/child", "Ready")
    site.api.patch("Account", "mother", {"spec": {"parent": "child"}})
    for name in ("child", "mother"):
        wait(site, f"account/{name}", "Ready=false")


def test_a_reservation_is_not_ready_without_its_room(site: Site) -> None:
    site.api.create("Reservation", "named", {"nodes": ["newcomer"]})
    site.api.create("Reservation", "headroom", {"headroom": {"cpus": 1000}, "accounts": ["default"]})
    for name in ("named", "headroom"):
        wait(site, f"reservation/{name}", "Ready=false")
    assert "newcomer" in conditions_of(site, "Reservation", "named")["Ready"]["message"]
    site.api.patch("Reservation", "headroom", {"spec": {"headroom": {"cpus": 1}}})
    with extra_node(site, "newcomer"):
        for name in ("named", "headroom"):
            wait(site, f"reservation/{name}", "Ready")


def test_a_node_says_whether_it_is_connected_and_drained(site: Site) -> None:
    with extra_node(site, "watched") as node:
        wait(site, "computenode/watched", "Ready")
        assert conditions_of(site, "ComputeNode", "watched")["Drained"]["status"] == "False"
        site.api.patch("ComputeNode", "watched", {"spec": {"drain": True, "drainReason": "bad DIMM"}})
        wait(site, "computenode/watched", "Drained")
        conditions = conditions_of(site, "ComputeNode", "watched")
        assert (conditions["Ready"]["status"], conditions["Drained"]["message"]) == ("True", "bad DIMM")
        node.kill()
        wait(site, "computenode/watched", "Ready=false")


def test_times_of_transition_outlive_the_operator_and_a_change_of_spec(site: Site) -> None:
    make_rules(site)
    jobs = [site.start("running"), site.submit("held", hold=True), site.submit("done", "true"),
            site.submit("waiting", nodes=2, cpus=32)]
    jobs[2].wait("Succeeded")
    objects = [*((kind, "sample", "") for kind in RULES), ("ComputeNode", "node-01", ""),
               *((KIND, job.name, "default") for job in jobs)]

    def times() -> Json:
        return {f"{each} {name}": condition["lastTransitionTime"]
                for each in objects for name, condition in conditions_of(site, *each).items()}

    wait(site, "reservation/sample", "Ready")
    before = times()
    jobs[0].wait_for_ticks(11)  # the times have whole seconds
    site.cluster.kill("operator")
    site.cluster.start("operator")
    site.submit("probe", "true", on="node-01", timeLimit="1m").wait("Succeeded")
    for kind, (_, change) in RULES.items():
        site.api.patch(kind, "sample", {"spec": change})
    for job in jobs:
        job.patch(ttlAfterFinished="1h")
    site.configure_node("node-01", drainReason="none yet")
    assert times() == before


JOBS = path_of(KIND, namespace="default")


def phases_written(site: Site, job: Job, since: str) -> list[str | None]:
    """One for each write in its whole life."""
    job.wait("Succeeded")
    site.settle()
    job.delete()
    phases = []
    with closing(site.api.connect()) as connection:
        query = f"watch=1&resourceVersion={since}&fieldSelector=metadata.name={job.name}"
        connection.request("GET", f"{JOBS}?{query}")
        for change in map(json.loads, connection.getresponse()):
            if change["type"] == "DELETED":
                break
            phases.append(change["object"].get("status", {}).get("phase"))
    return phases


def test_conditions_cost_a_plain_job_no_write(site: Site) -> None:
    since = site.api.request("GET", JOBS)["metadata"]["resourceVersion"]
    assert phases_written(site, site.submit("plain", "true"), since) == [None, "Running", "Succeeded"]


def test_a_script_of_two_nodes_costs_no_write_for_stopping_the_second(site: Site) -> None:
    """A slow second node does cost one, so it is enough that some job does not."""
    def phases() -> list[str | None]:
        since = site.api.request("GET", JOBS)["metadata"]["resourceVersion"]
        return phases_written(site, site.submit(f"wide-{since}", script="true", nodes=2), since)

    wait_for(lambda: phases() == [None, "Running", "Succeeded"])


def test_a_promise_is_stored(site: Site) -> None:
    whole = {"nodes": 2, "cpus": 32, "timeLimit": "1h"}
    first = site.start("first", **whole)
    second, third = site.submit("second", **whole), site.submit("third", **whole)
    wait_for(lambda: second.status.get("reserved") and third.status.get("forecast"))
    first.finish()
    wait_for(lambda: third.status.get("reserved"))


def test_jobs_ahead_that_end_early_cost_a_waiting_job_no_write(site: Site) -> None:
    whole = {"nodes": 2, "cpus": 32, "timeLimit": "1h"}
    ahead = [site.start("ahead-0", **whole), *(site.submit(f"ahead-{n}", **whole) for n in range(1, 4))]
    last = site.submit("last", "true", **whole)
    wait_for(lambda: last.status.get("forecast"))
    since = site.api.request("GET", JOBS)["metadata"]["resourceVersion"]
    for job in ahead:
        job.wait_for_ticks(5)
        job.finish()
    assert phases_written(site, last, since) == ["Running", "Succeeded"]


def table_of(site: Site, kind: str) -> dict[str, dict[str, str]]:
    """`kubectl get -o wide`, by name and heading."""
    heading, *rows = site.cluster.kubectl("get", kind, "--output=wide").splitlines()
    starts = [word.start() for word in re.finditer(r"\S+", heading)]
    spans = [slice(start, end) for start, end in zip(starts, [*starts[1:], None])]
    return {row.split()[0]: {heading[span].strip(): row[span].strip() for span in spans} for row in rows}


def test_the_columns_are_fit_to_read(site: Site) -> None:
    make_rules(site)
    site.configure_node("node-01", owners=["default", "sample"])
    site.api.create("UnixUser", "sample", {"login": "sample", "uid": 54321, "gid": 54321,
                                           "groups": ["physics", "biology"]})
    try:
        users = table_of(site, "UnixUser")
    finally:
        site.api.delete("UnixUser", "sample")
    job = site.start("pair", nodes=2, cpus=7)
    job.wait_for_ticks()
    job.finish()
    wait_for(lambda: site.api.status("Account", "default").get("usedCpuSeconds"))
    tables = {kind: table_of(site, kind) for kind in (*RULES, "ComputeNode", KIND)}
    assert tables[KIND]["pair"]["NODES"] == tables["Reservation"]["sample"]["NODES"] == "node-[01-02]"
    assert tables["JobTier"]["sample"]["PREEMPTS"] == "scavenger,stateful"
    assert tables["ComputePool"]["sample"]["TIERS"] == "normal,high"
    node = tables["ComputeNode"]["node-01"]
    assert [node[key] for key in ("MEMORY", "OWNERS", "DRAIN")] == ["128Gi", "default,sample", "False"]
    assert re.fullmatch(r"(\d+m)?(\d+s)?|\d+\.\dh", tables["Account"]["default"]["CPU-USED"])
    cells = [(kind, heading, cell) for kind, table in {**tables, "UnixUser": users}.items()
             for row in table.values() for heading, cell in row.items()]
    assert [each for each in cells if re.search(r'^[\[{]|map\[|\d\.\d{4}|\de[-+]\d', each[2])] == []

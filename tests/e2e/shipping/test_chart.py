"""The chart as Helm renders it. test_kubelet.py installs it."""

import base64
import json
import re
from pathlib import Path

import pytest
import yaml

from harness.api import Json
from harness.chart import CHART, helm, render
from harness.cluster import PROGRAMS, REPOSITORY, run
from harness.tools import tool

ON = {"enabled": True}
EVERYTHING = {
    "externalService": ON,
    "networkPolicy": ON,
    "logs": {"url": "https://giveway.example.org:8443"},
    "monitoring": {"serviceMonitor": ON, "prometheusRule": ON, "dashboard": ON},
    "accounts": {"physics": {"members": [{"namespace": "ada", "uid": 1001, "gid": 1001}]}},
    "pools": {"gpu": {"accounts": ["physics"], "weights": {"memory": 0.25}}, "plain": {}},
    "licenses": {"matlab": {"count": 2000000}},
}
SITE_PROGRAMS = {"prolog": "/etc/before", "epilog": "/etc/after", "healthCheck": "/nhc", "privateTmp": True}


@pytest.fixture(scope="module")
def default() -> dict[str, Json]:
    return render()


def pod_of(workload: Json) -> Json:
    return dict(workload["spec"]["template"]["spec"])


def policy_of(objects: dict[str, Json], plural: str) -> dict[str, Json]:
    files = objects["ConfigMap/giveway-policy"]["data"]
    items = [json.loads(text) for name, text in files.items() if name.startswith(plural)]
    return {item["metadata"]["name"]: item["spec"] for item in items}


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_it_passes_strict_lint(values: Json) -> None:
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=values)


def test_its_version_is_the_programs() -> None:
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert run(PROGRAMS / "giveway-operator", "--version").split()[1] == version


def test_the_packaged_chart_carries_the_crds_unchanged_and_keeps_them(tmp_path: Path) -> None:
    run(tool("helm"), "package", CHART, "--destination", tmp_path)
    rendered = yaml.safe_load_all(helm("template", *tmp_path.iterdir(), values={}))
    definitions = [item for item in rendered if item and item["kind"] == "CustomResourceDefinition"]
    sources = [yaml.safe_load(file.read_text()) for file in sorted((REPOSITORY / "crds").glob("*.yaml"))]
    assert [item["spec"] for item in definitions] == [item["spec"] for item in sources] != []
    assert all(item["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep" for item in definitions)


@pytest.mark.parametrize("name, file", [("account", "accounts.yaml"), ("tier", "jobtiers.yaml"),
                                        ("pool", "computepools.yaml"), ("license", "licenses.yaml")])
def test_values_take_the_fields_of_the_crd(name: str, file: str) -> None:
    version = yaml.safe_load((REPOSITORY / "crds" / file).read_text())["spec"]["versions"][0]
    fields = version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert schema["definitions"][name]["properties"].keys() == fields.keys()


@pytest.mark.parametrize("values, complaint", [
    ({"image": {}}, "set image.repository"),
    ({"image": {"repository": "localhost:5000/giveway:1"}}, "repository"),
    ({"operator": {"replica": 3}}, "replica"),
    ({"operator": {"lease": "5 minutes"}}, "lease"),
    ({"history": {"existingSecret": "a", "storageClass": "b"}}, "not used with"),
    ({"accounts": {"a": {"members": [{"namespace": "a", "uid": 0, "gid": 1}]}}}, "uid"),
    ({"accounts": {"a": {"budget": {"cpuTime": 100}}}}, "cpuTime"),
    ({"accounts": {"a": {"budget": {"period": "Month"}}}}, "budget"),
    ({"accounts": {"a": {"userLimit": {}}}}, "userLimit"),
    ({"pools": {"a": {"weights": {"gpu": 1}}}}, "gpu"),
    ({"licenses": {"a": {}}}, "count"),
    ({"agent": {"prolog": "prolog.sh"}}, "prolog"),
    ({"tiers": {"debug": {"gracePeriod": "1s"}}}, "tiers.debug needs a priority"),
    ({"monitoring": {"prometheusRule": {**ON, "without": ["NoSuch"]}}}, "no alert NoSuch"),
    ({"credentials": {"existingSecret": "own"}, "logs": {"url": "https://a:1"}}, "needs logs.caCertificate"),
    ({"logs": {"caCertificate": "-----BEGIN CERTIFICATE-----"}}, "only with logs.url"),
])
def test_wrong_values_are_refused(values: Json, complaint: str) -> None:
    assert complaint in helm("template", CHART, values=values, fails=True)


def test_the_operator_is_unprivileged_and_agents_get_no_key_or_token(default: dict[str, Json]) -> None:
    rights = pod_of(default["Deployment/giveway-operator"])["containers"][0]["securityContext"]
    assert rights["runAsNonRoot"] and rights["readOnlyRootFilesystem"]
    assert rights["capabilities"] == {"drop": ["ALL"]}
    agent = pod_of(default["DaemonSet/giveway-agent"])
    assert agent["automountServiceAccountToken"] is False
    assert [item["key"] for item in agent["volumes"][0]["secret"]["items"]] == ["ca.crt", "join-token"]


def test_replicas_share_the_node_of_their_volume_or_spread_with_postgresql() -> None:
    own = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}}
    objects = render(operator={"affinity": own}, history={"storageClass": "fast"})
    assert objects["PersistentVolumeClaim/giveway-history"]["spec"]["storageClassName"] == "fast"
    pod = pod_of(objects["Deployment/giveway-operator"])
    assert pod["affinity"].keys() == {"nodeAffinity", "podAffinity"}
    assert "PodDisruptionBudget/giveway-operator" not in objects

    objects = render(history={"existingSecret": "database"})
    pod = pod_of(objects["Deployment/giveway-operator"])
    assert "PersistentVolumeClaim/giveway-history" not in objects
    assert pod["affinity"].keys() == {"podAntiAffinity"}
    assert pod["containers"][0]["env"] == [
        {"name": "GIVEWAY_HISTORY", "valueFrom": {"secretKeyRef": {"name": "database", "key": "url"}}}]
    assert objects["PodDisruptionBudget/giveway-operator"]["spec"]["maxUnavailable"] == 1


def test_nothing_optional_is_on_by_default(default: dict[str, Json]) -> None:
    assert render(**EVERYTHING).keys() - default.keys() == {
        "Service/giveway-external", "NetworkPolicy/giveway-operator", "ServiceMonitor/giveway",
        "PrometheusRule/giveway", "ConfigMap/giveway-dashboard"}


def test_with_an_own_secret_the_chart_makes_none() -> None:
    objects = render(credentials={"existingSecret": "own"})
    assert not any(name.startswith("Secret/") for name in objects)
    for workload in ("Deployment/giveway-operator", "DaemonSet/giveway-agent"):
        assert pod_of(objects[workload])["volumes"][0]["secret"]["secretName"] == "own"


def test_a_new_authority_is_the_one_published_for_logs() -> None:
    objects = render(logs=EVERYTHING["logs"])
    authority = base64.b64decode(objects["Secret/giveway-credentials"]["data"]["ca.crt"]).decode()
    assert objects["ConfigMap/giveway"]["data"]["ca.crt"] == authority


def test_standard_tiers_can_be_changed_or_left_out() -> None:
    changes = {"normal": {"default": False, "preempts": []}, "debug": {"priority": 70}}
    assert policy_of(render(defaultTiers=["normal"], tiers=changes), "jobtiers") == {
        "normal": {"priority": 50, "onPreemption": "Never", "preempts": [], "default": False},
        "debug": {"priority": 70},
    }


def test_pools_licences_and_a_tree_of_accounts_reach_the_hook() -> None:
    accounts = {"science": {"limit": {"memory": "2Ti", "jobs": 500}},
                "physics": {"parent": "science", "userLimit": {"gpus": 4}, "budget": {"gpuTime": "500h"}}}
    objects = render(accounts=accounts, pools=EVERYTHING["pools"], licenses=EVERYTHING["licenses"])
    assert policy_of(objects, "accounts") == accounts
    assert policy_of(objects, "computepools") == EVERYTHING["pools"]
    assert policy_of(objects, "licenses") == EVERYTHING["licenses"]


def test_the_sites_programs_are_off_by_default_and_only_for_compute_nodes(default: dict[str, Json]) -> None:
    def arguments(objects: dict[str, Json], role: str) -> set[str]:
        return set(pod_of(objects[f"DaemonSet/giveway-{role}"])["containers"][0]["args"])

    objects = render(agent=SITE_PROGRAMS, login={"nodes": ["front"]})
    added = arguments(objects, "agent") - arguments(default, "agent")
    assert added == {"--prolog=/etc/before", "--epilog=/etc/after", "--health-check=/nhc", "--private-tmp"}
    assert not added & arguments(objects, "login")


def test_settings_reach_the_pods_and_the_programs_know_every_option() -> None:
    objects = render(
        image={"repository": "a/b", "pullSecrets": ["login"]}, logs={"url": "https://example.org:8443"},
        operator={"lease": "90s", "extraArgs": ["--reservations=4"], "priorityClassName": "high"},
        agent={"labels": {"disk": "ssd"}, "nodeSelector": {"giveway.dev/compute": None, "a": "b"},
               **SITE_PROGRAMS})
    operator = pod_of(objects["Deployment/giveway-operator"])
    agent = pod_of(objects["DaemonSet/giveway-agent"])
    assert operator["priorityClassName"] == "high" and agent["nodeSelector"] == {"a": "b"}
    assert operator["imagePullSecrets"] == agent["imagePullSecrets"] == [{"name": "login"}]
    for pod, program, expected in [
        (operator, "giveway-operator", {"--lease=90s", "--reservations=4", "--logs-host=example.org"}),
        (agent, "giveway-agent", {"--label=disk=ssd"}),
    ]:
        arguments = set(pod["containers"][0]["args"])
        assert expected <= arguments
        known = set(re.findall(r"--[a-z-]+", run(PROGRAMS / program, "--help")))
        assert {argument.partition("=")[0] for argument in arguments} <= known


def test_monitoring_objects_carry_the_files_and_select_the_operator() -> None:
    rule = {**ON, "without": ["GivewayJobStarving"], "labels": {"release": "prometheus"}}
    objects = render(externalService=ON,
                     monitoring={"serviceMonitor": ON, "prometheusRule": rule, "dashboard": ON})
    dashboard = objects["ConfigMap/giveway-dashboard"]
    assert dashboard["data"]["giveway.json"] == (CHART / "files/dashboard.json").read_text()
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"

    rules = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]
    assert objects["PrometheusRule/giveway"]["metadata"]["labels"]["release"] == "prometheus"
    assert objects["PrometheusRule/giveway"]["spec"]["groups"][0]["rules"] == [
        rule for rule in rules if rule["alert"] != "GivewayJobStarving"]

    # A second Service that matched would have each operator scraped twice.
    monitor = objects["ServiceMonitor/giveway"]["spec"]
    [service] = [item for item in objects.values() if item["kind"] == "Service"
                 and monitor["selector"]["matchLabels"].items() <= item["metadata"]["labels"].items()]
    assert monitor["endpoints"][0]["port"] in [port["name"] for port in service["spec"]["ports"]]


def test_the_network_policy_narrows_only_the_ports_that_name_peers() -> None:
    peers = [{"ipBlock": {"cidr": "192.0.2.0/24"}}]
    policy = render(networkPolicy={**ON, "agents": peers})["NetworkPolicy/giveway-operator"]
    assert policy["spec"]["ingress"] == [
        {"ports": [{"port": "agents"}], "from": peers}, {"ports": [{"port": "logs"}]},
        {"ports": [{"port": "metrics"}]}]

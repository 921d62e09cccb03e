"""The dashboard and the alerts, with a Prometheus that scrapes two operators through a preemption."""

import json
import re
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator
from urllib.parse import urlsplit

import pytest
import yaml

from harness.api import Json, http_get
from harness.chart import CHART
from harness.cluster import Cluster, local_cluster, run
from harness.processes import running
from harness.prometheus import Prometheus, prometheus
from harness.site import Site
from harness.waiting import wait_for

DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
RULES = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]
RULE_TESTS = Path(__file__).with_name("test_monitoring_alerts.yaml")


@dataclass
class Watched:
    prometheus: Prometheus
    leader: str
    standby: str

    def shown(self, target: Json) -> dict[str, float]:
        """By legend. Fails if a legend names a label that its series lacks, or two series share one."""
        query = target["expr"].replace("$__rate_interval", "1m").replace("$__range", "1h")
        series = self.prometheus.series(query, over_time=target["range"])
        named = {re.sub(r"{{(\w+)}}", lambda name: labels[name[1]], target["legendFormat"]): value
                 for labels, value in series}
        assert len(named) == len(series)
        return named

    def panel(self, title: str) -> dict[str, float]:
        return dict(item for target in PANELS[title]["targets"] for item in self.shown(target).items())


def standby_of(cluster: Cluster) -> tuple[list[str], str]:
    """Its command, and the address of its metrics."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = cluster.command_of("operator")
    for option in ("--listen", "--logs-listen", "--metrics-listen"):
        command[command.index(option) + 1] = address if option == "--metrics-listen" else "127.0.0.1:0"
    return command, address


@pytest.fixture(scope="module")
def watched(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Watched]:
    """Ends with two jobs running, one held, and a scavenger that was preempted."""
    folder = tmp_path_factory.mktemp("monitoring")
    with ExitStack() as stack:
        cluster = stack.enter_context(local_cluster("--nodes", "2", "--gpus", "2"))
        command, standby = standby_of(cluster)
        stack.enter_context(running(command, folder / "standby.log"))
        leader = urlsplit(cluster.env["GIVEWAY_METRICS_URL"]).netloc
        server = stack.enter_context(prometheus(folder, leader, standby))
        site = Site(cluster)
        site.add_account("physics", floor={"cpus": 8}, limit={"cpus": 64, "gpus": 2},
                         budget={"cpuTime": "100h"})
        site.api.create("License", "matlab", {"count": 3})
        site.submit("held", tier="high", hold=True)
        site.start("kept", tier="scavenger", cpus=32, on="node-01")
        site.start("victim", tier="scavenger", cpus=32, on="node-02")
        wait_for(lambda: server.value("sum(up)") == 2 and server.value("giveway_preemptions_total") == 0)
        site.start("urgent", user="physics", cpus=16, gpus=1, licenses={"matlab": 2}, on="node-02")
        wait_for(lambda: server.value('giveway_account_budget_used_ratio{account="physics"}'))
        wait_for(lambda: server.value('giveway_waiting_jobs{reason="Preempted"} offset 1s'))
        wait_for(lambda: server.value('giveway_jobs{tier="normal", phase="Running"} offset 1s'))
        yield Watched(server, leader, standby)


@pytest.mark.parametrize("title", PANELS)
def test_every_query_of_a_panel_has_data(watched: Watched, title: str) -> None:
    assert PANELS[title]["targets"]
    for target in PANELS[title]["targets"]:
        assert target["datasource"]["uid"] == f"${{{DASHBOARD['templating']['list'][0]['name']}}}"
        assert watched.shown(target), target["expr"]


def test_panels_show_what_happened_and_the_standby_doubles_nothing(watched: Watched) -> None:
    def above_zero(title: str) -> dict[str, float]:
        return {name: value for name, value in watched.panel(title).items() if value > 0}

    assert watched.panel("Leader") == {"leaders": 1}
    assert watched.panel("Nodes ready") == {"ready": 2}
    assert watched.panel("Nodes lost or faulty") == {"nodes": 0}
    assert above_zero("CPUs by tier") == {"scavenger": 32, "normal": 16, "capacity": 64}
    assert watched.panel("CPUs by node") == {"node-01": 1, "node-02": 0.5}
    assert above_zero("Who preempts whom") == {"normal → scavenger (Requeue)": 1}
    assert above_zero("CPU hours lost").keys() == {"scavenger"}
    assert above_zero("Longest wait so far").keys() == {"scavenger"}
    assert above_zero("Unfinished jobs") == {"Running": 2, "Pending": 2}
    assert above_zero("Why jobs wait").keys() >= {"Held", "Preempted"}
    assert watched.panel("CPUs against the floor") == {"default": 32, "physics": 16, "physics floor": 8}
    assert above_zero("Budget spent").keys() == {"physics"}
    assert watched.panel("CPUs by pool") == {"compute": 48, "compute capacity": 64}
    assert watched.panel("GPUs by pool") == {"compute": 1, "capacity": 4}
    assert watched.panel("GPUs by node") == {"node-01": 0, "node-02": 0.5}
    assert above_zero("GPUs by account") == {"physics": 1}
    assert watched.panel("Licences") == {"matlab": 2, "matlab total": 3}
    assert watched.panel("Limit in use") == {"physics": 0.5}
    assert watched.panel("History up") == {"up": 1}


def test_a_standby_reports_only_on_itself(watched: Watched) -> None:
    reported = watched.prometheus.series(f'{{__name__=~"giveway_.*", instance="{watched.standby}"}}')
    assert {labels["__name__"] for labels, value in reported if value} == {
        "giveway_build_info", "giveway_api_requests_total"}


def test_metrics_pass_promtool(watched: Watched) -> None:
    for address in (watched.leader, watched.standby):
        code, text = http_get(f"http://{address}/metrics")
        assert code == 200 and "giveway_leader" in text
        run("promtool", "check", "metrics", stdin=text)


def test_alerts_read_real_series_and_a_healthy_cluster_raises_none(watched: Watched) -> None:
    for selector in {found for rule in RULES for found in re.findall(r"giveway_\w+(?:{.*?})?", rule["expr"])}:
        assert watched.prometheus.series(selector), selector
    [group] = watched.prometheus.ask("rules")["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    assert [rule["alert"] for rule in RULES if watched.prometheus.series(rule["expr"])] == []


def test_each_alert_fires_when_it_should_and_not_before() -> None:
    assert "SUCCESS" in run("promtool", "test", "rules", RULE_TESTS)
    tests = yaml.safe_load(RULE_TESTS.read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    assert {(case["alertname"], "exp_alerts" in case) for case in cases} == {
        (rule["alert"], fires) for rule in RULES for fires in (True, False)}

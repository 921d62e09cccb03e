"""A real Prometheus on a loopback port, which scrapes several times a second and has the chart's alerts."""

import json
import math
import re
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator
from urllib.parse import urlencode

from harness.api import Json, http_get
from harness.chart import CHART
from harness.processes import running, text_of
from harness.waiting import wait_for


class Prometheus:
    def __init__(self, url: str) -> None:
        self._url = url
        self._began = time.time()

    def ask(self, path: str, **parameters: object) -> Json:
        code, text = http_get(f"{self._url}/api/v1/{path}?{urlencode(parameters)}")
        assert code == 200, f"{parameters}: {text}"
        return dict(json.loads(text)["data"])

    def series(self, query: str, over_time: bool = False) -> list[tuple[dict[str, str], float]]:
        """The labels and the last value of each series that has a number."""
        if over_time:
            found = self.ask("query_range", query=query, start=self._began, end=time.time(), step=0.25)
        else:
            found = self.ask("query", query=query)
        numbers = [(item["metric"], [float(value) for _, value in item.get("values") or [item["value"]]
                                     if math.isfinite(float(value))]) for item in found["result"]]
        return [(labels, values[-1]) for labels, values in numbers if values]

    def value(self, query: str) -> float | None:
        return next((value for _, value in self.series(query)), None)


@contextmanager
def prometheus(folder: Path, *targets: str) -> Iterator[Prometheus]:
    settings, log = folder / "prometheus.json", folder / "prometheus.log"
    settings.write_text(json.dumps({
        "global": {"evaluation_interval": "1s"},
        "rule_files": [str(CHART / "files/alerts.yaml")],
        "scrape_configs": [{"job_name": "giveway", "scrape_interval": "500ms",
                            "static_configs": [{"targets": targets}]}],
    }))
    with running(["prometheus", f"--config.file={settings}", f"--storage.tsdb.path={folder}/data",
                  "--web.listen-address=127.0.0.1:0"], log):
        wait_for(lambda: "ready to receive web requests" in text_of(log))
        address = wait_for(lambda: re.findall(r'"Listening on" address=(\S+)', text_of(log)))[0]
        yield Prometheus(f"http://{address}")

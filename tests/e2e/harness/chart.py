"""The chart, as Helm renders it."""

import json

import yaml

from harness.api import Json
from harness.cluster import REPOSITORY, run
from harness.tools import tool

CHART = REPOSITORY / "charts/giveway"


def helm(*arguments: object, values: Json, fails: bool = False) -> str:
    __tracebackhide__ = True
    given = json.dumps({"image": {"repository": "localhost/giveway"}, **values})
    return run(tool("helm"), *arguments, "--values", "-", stdin=given, fails=fails)


def render(**values: object) -> dict[str, Json]:
    """The objects by KIND/NAME."""
    text = helm("template", "giveway", CHART, "--namespace", "batch", values=values)
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in yaml.safe_load_all(text) if item}

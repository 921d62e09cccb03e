"""The programs and the cache folder of scripts/lib/tools.sh."""

from functools import cache
from pathlib import Path

from harness.cluster import REPOSITORY, run


@cache
def _ask(expression: str) -> Path:
    script = f'source "$0/common.sh"; source "$0/tools.sh"; {expression}'
    return Path(run("bash", "-c", script, REPOSITORY / "scripts/lib").strip())


def tool(name: str) -> Path:
    return _ask(f'find_tool {name}; echo "${{tool[{name}]}}"')


def cache_folder() -> Path:
    return _ask("cache_folder")

"""A cluster from scripts/cluster: its parts, kubectl, and what it looks like when a test fails."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from harness.api import Api, http_get
from harness.metrics import Metrics
from harness.processes import is_alive, text_of
from harness.waiting import wait_for

REPOSITORY = Path(__file__).resolve().parents[3]
PROGRAMS = Path(os.environ.get("GIVEWAY_BIN", REPOSITORY / "build/bin"))
BUILD = PROGRAMS.parent
SANITIZER_SETTINGS = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
EXAMPLES = REPOSITORY / "examples"


def run(*command: object, stdin: str = "", env: dict[str, str] | None = None, fails: bool = False,
        timeout: int = 600) -> str:
    """Returns the output of a command that must succeed, or the complaint of one that must fail."""
    __tracebackhide__ = True
    words = [str(word) for word in command]
    result = subprocess.run(words, input=stdin, env=env, capture_output=True, text=True, timeout=timeout)
    assert (result.returncode != 0) == fails, (
        f"{' '.join(words)} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
    )
    return result.stderr + result.stdout if fails else result.stdout


class Cluster:
    def __init__(self, directory: Path, prefix: Sequence[str] = (), checkout: Path = REPOSITORY) -> None:
        self.directory = directory
        self.script = checkout / "scripts/cluster"
        self.prefix = prefix  # a command that runs its arguments in the cluster's surroundings
        self.home = (directory / "home").resolve()
        self.api = Api(directory / "secrets")
        variables = run("bash", "-c", '. "$0" && env -0', directory / "env").split("\0")
        self.env = dict(variable.split("=", 1) for variable in variables if variable)
        self.nodes = sorted(file.stem for file in directory.glob("node-*.pid"))
        self.login_nodes = sorted(file.stem for file in directory.glob("login-*.pid"))
        member = self.api.get("Account", "default")["spec"]["members"][0]
        self.uid: int = member["uid"]
        self.gid: int = member["gid"]

    def kubectl(self, *arguments: object, stdin: str = "", fails: bool = False) -> str:
        __tracebackhide__ = True
        return run("kubectl", *arguments, stdin=stdin, env=self.env, fails=fails)

    def probe(self, path: str) -> int:
        return http_get(self.env["GIVEWAY_METRICS_URL"].removesuffix("/metrics") + path)[0]

    def metrics(self) -> Metrics:
        code, text = http_get(self.env["GIVEWAY_METRICS_URL"])
        assert code == 200, f"/metrics answered {code}: {text}"
        return Metrics(text)

    def pid_of(self, part: str) -> int:
        """0 for a part that was stopped."""
        return int(text_of(self.directory / f"{part}.pid") or 0)

    def command_of(self, part: str) -> list[str]:
        """The part's command line, as arguments for env(1)."""
        return (self.directory / "parts" / f"{part}.command").read_text().split("\0")[:-1]

    def kill(self, part: str) -> None:
        pid = self.pid_of(part)
        assert is_alive(pid), f"{part} is not running"
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not is_alive(pid), f"{part} to die")
        self.stop(part)  # waits for its last thread, which holds the ports

    def stop(self, part: str) -> None:
        run(self.script, "stop", self.directory, part)

    def start(self, part: str) -> None:
        run(*self.prefix, self.script, "start", self.directory, part)

    def describe(self) -> str:
        views = (["giveway", "-o", "wide"], ["events", "--sort-by", ".metadata.resourceVersion"])
        sections = []
        for view in views:
            command = ["kubectl", "get", "--all-namespaces", "--request-timeout", "10s", *view]
            result = subprocess.run(command, env=self.env, capture_output=True, text=True)
            sections.append(last_lines(result.stdout + result.stderr, 60))
        for part in ["operator", *self.nodes[:2], *self.login_nodes]:
            sections.append(f"{part}.log:\n{last_lines(text_of(self.directory / 'logs' / f'{part}.log'))}")
        return "\n\n".join(sections)


def last_lines(text: str, count: int = 25) -> str:
    return "\n".join(text.splitlines()[-count:])


@contextmanager
def public_folder() -> Iterator[Path]:
    """Unlike pytest's temporary folders, one that the jobs' user can enter."""
    folder = Path(tempfile.mkdtemp(prefix="giveway-e2e-"))
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def local_cluster(*options: str, programs: Path | None = None,
                  prefix: Sequence[str] = ()) -> Iterator[Cluster]:
    script = REPOSITORY / "scripts/cluster"
    env = {**os.environ, "GIVEWAY_BIN": str(programs or PROGRAMS)}
    with public_folder() as directory:
        run(*prefix, script, "up", directory, *options, env=env)  # takes itself down if it fails
        try:
            yield Cluster(directory, prefix)
        finally:
            run(script, "down", directory)

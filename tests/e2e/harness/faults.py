"""What the tests of faults share: a short lease, a job that shows overlaps, and paused processes."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from typing import Iterator, Sequence

from harness.job import KIND, Job
from harness.processes import is_alive, is_frozen, text_of
from harness.site import Site
from harness.waiting import wait_for

LEASE_SECONDS = 3
MOST_WAITING_JOBS = 20

# Like COUNT, but all attempts on all nodes also write to one ledger.
KEEP_A_LEDGER = """
attempt=$GIVEWAY_JOB_NAME.$GIVEWAY_ATTEMPT
echo $$ >> $attempt.$GIVEWAY_NODE_RANK.pid
until [ -e $attempt.release ] || [ -e release-all ]; do
  echo $GIVEWAY_ATTEMPT >> $GIVEWAY_JOB_NAME.ledger
  echo >> $attempt.$GIVEWAY_NODE_RANK.ticks
  sleep 0.1
done
"""


def assert_attempts_in_turn(job: Job, last: int) -> None:
    """No attempt wrote a line after the next one had begun."""
    lines = [int(line) for line in text_of(job.folder / f"{job.name}.ledger").split()]
    assert lines == sorted(lines) and set(lines) == set(range(1, last + 1))


def uid_of(job: Job) -> str:
    return str(job.api.get(KIND, job.name, job.namespace)["metadata"]["uid"])


def wait_until_frozen(pid: int) -> None:
    wait_for(lambda: is_frozen(pid), f"process {pid} to freeze")


def wait_until_dead(pid: int) -> None:
    wait_for(lambda: not is_alive(pid), f"process {pid} to die")


def outlast_the_lease(since: float) -> None:
    """Makes a fault that began at that monotonic time last until the operator could give a node up."""
    wait_for(lambda: time.monotonic() > since + LEASE_SECONDS * 1.1 + 2.5)


@contextmanager
def paused(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        if is_alive(pid):
            os.kill(pid, signal.SIGCONT)


@contextmanager
def own_operator(site: Site, command: Sequence[str]) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs an operator as the test's child. At the end it resigns, if it leads."""
    with (site.cluster.directory / "logs/operator.log").open("ab") as log:
        process = subprocess.Popen(["env", *command], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()

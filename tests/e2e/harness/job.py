"""A submitted job: its status, and the traces that its processes leave."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from harness.api import Api, Json
from harness.processes import is_frozen, text_of
from harness.waiting import wait_for

KIND = "PreemptibleJob"
FINAL_PHASES = ("Succeeded", "Failed", "Cancelled")
MOST_NODES = 20

# What a job does unless a test says otherwise: note its process id, then count until it is released.
COUNT = """
attempt=$GIVEWAY_JOB_NAME.$GIVEWAY_ATTEMPT
echo $$ >> $attempt.$GIVEWAY_NODE_RANK.pid
until [ -e $attempt.release ] || [ -e release-all ]; do
  echo >> $attempt.$GIVEWAY_NODE_RANK.ticks
  sleep 0.1
done
"""
TICK_SECONDS = 0.1
# The same, but it only takes note of SIGTERM, so the test decides when it ends.
COUNT_THROUGH_SIGTERM = "trap 'touch $GIVEWAY_JOB_NAME.sigterm' TERM" + COUNT


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


@dataclass
class Job:
    api: Api
    name: str
    namespace: str
    folder: Path

    @property
    def exists(self) -> bool:
        return bool(self.api.get(KIND, self.name, self.namespace))

    @property
    def status(self) -> Json:
        return self.api.status(KIND, self.name, self.namespace)

    @property
    def output(self) -> str:
        """What the latest attempt wrote, node by node."""
        return self._output_in("")

    def output_of_attempt(self, attempt: int) -> str:
        """For an attempt that another has followed."""
        return self._output_in(f".attempt-{attempt}")

    def _output_in(self, suffix: str) -> str:
        name = f"slurm-{self.status.get('jobId')}.out"
        ranks = ["", *(f".rank-{rank}" for rank in range(1, MOST_NODES))]
        return "".join(text_of(self.folder / (name + rank + suffix)) for rank in ranks)

    @property
    def has_started(self) -> bool:
        return bool(self.status.get("attempt")) or any(self.folder.glob(f"{self.name}.*.pid"))

    def patch(self, **spec: Any) -> None:
        self.api.patch(KIND, self.name, {"spec": spec}, self.namespace)

    def delete(self) -> None:
        self.api.delete(KIND, self.name, self.namespace)

    def wait(self, phase: str, **fields: Any) -> Json:
        """Waits until the status has this phase and these fields, and returns it."""
        __tracebackhide__ = True
        wanted = {"phase": phase, **fields}

        def matching_status() -> Json:
            __tracebackhide__ = True
            status = self.status
            if all(status.get(field) == value for field, value in wanted.items()):
                return status
            assert status.get("phase") not in FINAL_PHASES, f"{self.name} ended as {status}, not {wanted}"
            return {}

        return wait_for(matching_status, f"{self.name} to have {wanted}")

    def wait_for_event(self, reason: str) -> None:
        wait_for(
            lambda: reason in self.api.event_reasons(KIND, self.name, self.namespace),
            f"the event {reason} on {self.name}",
        )

    def wait_for_output(self, text: str) -> None:
        wait_for(lambda: text in self.output, f"{text!r} in the output of {self.name}")

    # The rest is for jobs that run COUNT.

    def pid(self, attempt: int = 1, rank: int = 0) -> int:
        """Waits for that part to start, and checks that it has started only once."""
        file = self.folder / f"{self.name}.{attempt}.{rank}.pid"
        pids = wait_for(lambda: text_of(file).split(), f"{file.name} to be written")
        assert len(pids) == 1, f"{file.name} shows more than one start: {pids}"
        return int(pids[0])

    def ticks(self, attempt: int = 1, rank: int = 0) -> int:
        return len(text_of(self.folder / f"{self.name}.{attempt}.{rank}.ticks"))

    def wait_for_ticks(self, more: int = 2, attempt: int = 1, rank: int = 0) -> None:
        goal = self.ticks(attempt, rank) + more
        wait_for(lambda: self.ticks(attempt, rank) >= goal, f"{self.name} to count to {goal}")

    def wait_until_frozen(self, reason: str) -> Json:
        """The status says Suspended just before the processes stop, so this asks the kernel too."""
        status = self.wait("Suspended", reason=reason)
        pids = [self.pid(rank=rank) for rank in range(len(status["nodes"]))]
        wait_for(lambda: all(map(is_frozen, pids)), f"the processes of {self.name} to freeze")
        return status

    def wait_for_sigterm(self) -> None:
        wait_for((self.folder / f"{self.name}.sigterm").exists, f"{self.name} to get SIGTERM")

    def release(self, attempt: int = 1) -> None:
        (self.folder / f"{self.name}.{attempt}.release").touch()

    def finish(self, attempt: int = 1) -> Json:
        """Lets the job end, which it must do in this attempt and with success."""
        self.release(attempt)
        return self.wait("Succeeded", attempt=attempt)

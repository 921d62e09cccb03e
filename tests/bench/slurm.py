"""The measures, on Debian's Slurm with as many nodes as Giveway has."""

import json
import subprocess
import sys
from pathlib import Path

from harness.slurm import IN_NEW_NAMESPACES, start
from measures import NODES, Bench, memory_of


def measure_in_slurm(folder: Path, samples: int, measures: list[str]) -> dict[str, list[float]]:
    """Only freezing needs GANG. With it, a preemptor does not wait for a requeued victim to exit."""
    results = {}
    for gang in (False, True):
        if chosen := [measure for measure in measures if (measure == "freeze") == gang]:
            command = [*IN_NEW_NAMESPACES, sys.executable, __file__,
                       str(folder / f"slurm-{gang}"), str(samples), *chosen]
            results.update(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))
    return results


def main(folder: Path, samples: int, measures: list[str]) -> None:
    start(folder, NODES, gang="freeze" in measures)
    results = {"memory": [memory_of(int((folder / "n01.pid").read_text()))]}
    bench = Bench(folder / "jobs", samples)
    for measure in measures:
        print(f"Slurm: {measure}", file=sys.stderr)
        results.update(getattr(bench, measure)())
    print(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])

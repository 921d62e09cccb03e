"""Runs Giveway and Slurm in turn, and prints them side by side."""

import argparse
import os
import sys
from statistics import median
from unittest.mock import patch

from floor import describe_floor, writes_so_far
from harness.cluster import local_cluster, public_folder
from measures import TASKS, Bench, memory_of
from slurm import measure_in_slurm

MEASURES = ["idle", "freeze", "large", "requeue", "array", "loops"]
# The title and the unit.
ROWS = {
    "sbatch": ("`sbatch` to first instruction, idle cluster", "ms"),
    "freeze": ("the same on a full cluster, freezing a victim", "ms"),
    "large": ("the same, where the victim asks for 120Gi and uses 4Gi", "ms"),
    "requeue": ("the same, requeueing a victim", "ms"),
    "thaw": ("preemptor ends, to frozen victim running", "ms"),
    "srun": ("`srun` to first instruction, idle cluster", "ms"),
    "array": ("1,000 trivial tasks as an array", "a second"),
    "loops": ("1,000 trivial jobs from four loops of `sbatch`", "a second"),
    "memory": ("resident memory of an idle agent", "MB"),
}


def measure_in_giveway(samples: int, measures: list[str]) -> tuple[dict[str, list[float]], list[str]]:
    with local_cluster() as cluster:
        results = {"memory": [memory_of(cluster.pid_of("node-01"))]}
        remarks = []
        bench = Bench(cluster.home / "jobs", samples)
        with patch.dict(os.environ, {name: cluster.env[name] for name in ("PATH", "KUBECONFIG")}):
            for measure in measures:
                print(f"Giveway: {measure}", file=sys.stderr)
                before = writes_so_far(cluster, ("preemptiblejobs", "events"))
                results.update(getattr(bench, measure)())
                if jobs := {"idle": 2 * samples, "array": TASKS, "loops": TASKS}.get(measure):
                    writes = writes_so_far(cluster, ("preemptiblejobs", "events")) - before
                    remarks.append(f"Writes for each job or task ({measure}): {writes / jobs:.2f}.")
        cluster.stop("operator")
        return results, [*remarks, describe_floor(cluster)]


def cell(values: list[float], unit: str) -> str:
    if unit == "ms":
        return f"{median(values) * 1000:.1f} ms (max {max(values) * 1000:.0f})"
    return f"{values[0]:.1f} {unit}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench versus", description=__doc__)
    parser.add_argument("--samples", type=int, default=50, help="for each latency; default 50")
    parser.add_argument("--only", action="append", choices=MEASURES, help="repeatable")
    parser.add_argument("--without-slurm", action="store_true")
    options = parser.parse_args()
    # sbatch sends its environment with each job, so both get the same small one.
    for name in set(os.environ) - {"PATH", "HOME", "PYTHONPATH", "GIVEWAY_BIN"}:
        del os.environ[name]
    chosen = options.only or MEASURES
    ours, remarks = measure_in_giveway(options.samples, chosen)
    with public_folder() as folder:
        shared = [measure for measure in chosen if measure != "large"]
        theirs = {} if options.without_slurm else measure_in_slurm(folder, options.samples, shared)

    print("| Measure | Slurm | Giveway | Times better |\n|---|---|---|---|")
    for name, (title, unit) in ROWS.items():
        if name in ours and name in theirs:
            ratio = (median(theirs[name]) / median(ours[name])) ** (-1 if unit == "a second" else 1)
            print(f"| {title} | {cell(theirs[name], unit)} | {cell(ours[name], unit)} | {ratio:.2f} |")
        elif name in ours:
            print(f"| {title} | | {cell(ours[name], unit)} | |")
    print("", *remarks, sep="\n")


if __name__ == "__main__":
    main()

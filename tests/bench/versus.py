"""Runs Giveway and Slurm in turn, and prints them side by side."""

import argparse
import json
import os
import subprocess
import sys
from statistics import median

import measures
from floor import describe_floor, writes_so_far
from harness.cluster import public_folder
from harness.people import Campus, campus_cluster
from harness.shell import Shell
from measures import LISTED, QUEUED, TASKS, memory_of
from slurm import measure_in_slurm

MEASURES = ["idle", "freeze", "large", "requeue", "array", "loops", "queue", "listing"]
ONLY_GIVEWAYS = ("large", "queue")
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
    "squeue": (f"`squeue`, with {LISTED:,} jobs waiting", "ms"),
    "sinfo": ("`sinfo`, likewise", "ms"),
    "memory": ("resident memory of an idle agent", "MB"),
}

Results = dict[str, list[float]]


def run_as(shell: Shell, measure: str, samples: int) -> Results:
    """In a process of the user's own, so that becoming the user is not counted."""
    command = [*shell.prefix, sys.executable, "-B", measures.__file__, str(samples), measure]
    env = {**shell.env, "PYTHONPATH": os.path.abspath("tests/e2e")}
    return dict(json.loads(subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout))


def measure_in_giveway(options: argparse.Namespace) -> tuple[list[Results], list[str]]:
    with campus_cluster() as started:
        campus = Campus(*started)
        cluster = campus.cluster
        campus.sbatch("ada", "--wait --wrap true")
        with_kubeconfig = campus.with_kubeconfig(campus.namespace_of("ada"))
        with_kubeconfig.env = {name: with_kubeconfig.env[name] for name in ("PATH", "HOME", "KUBECONFIG")}
        ways = {"the socket": campus.login("ada"), "a kubeconfig": with_kubeconfig}
        results: list[Results] = [{"memory": [memory_of(cluster.pid_of("node-01"))]}, {}]
        remarks = []
        for measure in options.only:
            for (way, shell), figures in zip(ways.items(), results[:1] if options.socket_only else results):
                if measure in ONLY_GIVEWAYS and shell is with_kubeconfig:
                    continue
                print(f"Giveway, through {way}: {measure}", file=sys.stderr)
                before = writes_so_far(cluster, ("preemptiblejobs",))
                figures.update(run_as(shell, measure, options.samples))
                writes = writes_so_far(cluster, ("preemptiblejobs",)) - before
                jobs = {"idle": 2 * options.samples, "array": TASKS, "loops": TASKS, "queue": QUEUED}
                if measure in jobs and shell is not with_kubeconfig:
                    remarks.append(f"Writes for each job or task ({measure}): {writes / jobs[measure]:.2f}.")
        cluster.stop("operator")
        return results, [*remarks, describe_floor(cluster)]


def cell(values: list[float], unit: str) -> str:
    if unit == "ms":
        return f"{median(values) * 1000:.1f} ms (max {max(values) * 1000:.0f})"
    return f"{values[0]:.1f} {unit}"


def print_table(theirs: Results, ways: list[Results]) -> None:
    print("| Measure | Slurm | Giveway | Times better | With a kubeconfig | Times better |")
    print("|---|---|---|---|---|---|")
    for name, (title, unit) in ROWS.items():
        if name not in ways[0]:
            continue
        cells = [title, cell(theirs[name], unit) if name in theirs else ""]
        for ours in ways:
            cells += [cell(ours[name], unit) if name in ours else "", ""]
            if name in ours and name in theirs:
                ratio = median(theirs[name]) / median(ours[name])
                cells[-1] = f"{1 / ratio if unit == 'a second' else ratio:.2f}"
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench versus", description=__doc__)
    parser.add_argument("--samples", type=int, default=50, help="for each latency; default 50")
    parser.add_argument("--only", action="append", choices=MEASURES, help="repeatable")
    parser.add_argument("--without-slurm", action="store_true")
    parser.add_argument("--socket-only", action="store_true", help="leave out the figures with a kubeconfig")
    options = parser.parse_args()
    options.only = [measure for measure in MEASURES if measure in (options.only or MEASURES)]
    # sbatch sends its environment with each job, so both get as small a one.
    for name in set(os.environ) - {"PATH", "HOME", "PYTHONPATH", "GIVEWAY_BIN"}:
        del os.environ[name]
    ways, remarks = measure_in_giveway(options)
    with public_folder() as folder:
        shared = [measure for measure in options.only if measure not in ONLY_GIVEWAYS]
        theirs = {} if options.without_slurm else measure_in_slurm(folder, options.samples, shared)
    print_table(theirs, ways)
    print("", *remarks, sep="\n")


if __name__ == "__main__":
    main()

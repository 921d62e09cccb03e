"""Commands on a login node: what they cost, and what a long queue and another user's flood do to them."""

import argparse
import os
import random
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median

from crowd import report, store_jobs
from harness.people import Campus, campus_cluster
from harness.shell import Shell
from measures import Bench

# It runs in the user's own shell, so that becoming the user is not counted.
TIMED = 'for _ in $(seq {count}); do t=$EPOCHREALTIME; {command} > /dev/null; echo $t $EPOCHREALTIME; done'
FLOODS = {
    "`squeue` in a tight loop": "while squeue > /dev/null; do :; done",
    "`sbatch` in a tight loop": "while sbatch -Q -p nowhere --wrap true; do :; done",
    "four such loops of `sbatch`": "seq 1000000 | xargs -P4 -I{} sbatch -Q -p nowhere --wrap true",
}


def milliseconds(values: list[float]) -> str:
    return f"{median(values) * 1000:.1f} ms (max {max(values) * 1000:.0f})"


def cpu_time_of_sbatch(shell: Shell, samples: int) -> float:
    def children() -> float:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime

    def cost_of(line: str) -> float:
        before = children()
        shell(line)
        return children() - before

    loop = f"for _ in $(seq {samples}); do sbatch -Q --hold --wrap true; done"
    return (cost_of(loop) - cost_of("true")) / samples


def times_of(shell: Shell, command: str, samples: int) -> list[float]:
    lines = shell(TIMED.format(count=samples, command=command)).splitlines()
    return [float(end) - float(began) for began, end in map(str.split, lines)]


def starts_of(shell: Shell, bench: Bench) -> list[float]:
    delays = []
    for _ in range(bench.samples):
        time.sleep(random.uniform(0.1, 0.4))
        began = shell(f"cd {bench.folder}; echo $EPOCHREALTIME; sbatch -Q -o /dev/null hello")
        delays.append(bench.hear("start") - float(began))
    return delays


def describe_listings(shells: dict[str, Shell], queue: str, samples: int) -> None:
    for way, shell in shells.items():
        for command in ("squeue --me", "sinfo"):
            report(f"`{command}` {way}, {queue}", milliseconds(times_of(shell, command, samples)))


def measure(campus: Campus, options: argparse.Namespace) -> None:
    ada, bo = campus.login("ada"), campus.login("bo")
    campus.sbatch("ada", "--wait --wrap true")
    with_kubeconfig = campus.with_kubeconfig(campus.namespace_of("ada"))
    with_kubeconfig.env = {name: with_kubeconfig.env[name] for name in ("PATH", "HOME", "KUBECONFIG")}
    shells = {"through the socket": ada, "with a kubeconfig": with_kubeconfig}
    print("| Measure | |\n|---|---|")
    describe_listings(shells, "empty queue", options.samples)

    # The flood waits for one full node, and leaves the others free.
    campus.configure_node("node-20", pool="nowhere")
    campus.submit("plug", on="node-20", cpus=32, command=["sleep", "1d"]).wait("Running")
    bench = Bench(campus.folder.parent / "jobs", options.samples)
    report("`sbatch` to first instruction, empty queue", milliseconds(starts_of(ada, bench)))

    print(f"storing {options.jobs} jobs", file=sys.stderr)
    bo("sbatch -p nowhere --wrap true")
    spec = {"command": ["true"], "pools": ["nowhere"]}
    with ThreadPoolExecutor() as pool:
        for part in range(4):
            names = (f"job-{number}" for number in range(part, options.jobs, 4))
            pool.submit(store_jobs, campus.cluster, names, spec, campus.namespace_of("bo"))
    while len(bo("squeue -h -o %i").split()) <= options.jobs:
        time.sleep(10)
    describe_listings(shells, f"{options.jobs} waiting", options.samples)
    report(f"`squeue` of all {options.jobs}, through the socket", milliseconds(times_of(ada, "squeue", 1)))
    report(f"`sbatch` to first instruction, {options.jobs} waiting", milliseconds(starts_of(ada, bench)))
    for name, flood in FLOODS.items():
        with ExitStack() as stack:
            process = stack.enter_context(subprocess.Popen([*bo.prefix, "bash", "-c", flood], cwd=bo.folder,
                                                           env=bo.env, start_new_session=True))
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
            delays = starts_of(ada, bench)
            assert process.poll() is None, "the flood has stopped"
        report(f"the same, while another user runs {name}", milliseconds(delays))

    for way, shell in shells.items():
        report(f"CPU time of `sbatch` {way}", f"{cpu_time_of_sbatch(shell, options.samples) * 1000:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench people", description=__doc__)
    parser.add_argument("--jobs", type=int, default=20_000)
    parser.add_argument("--samples", type=int, default=50)
    options = parser.parse_args()
    with campus_cluster() as started:
        measure(Campus(*started), options)


if __name__ == "__main__":
    main()

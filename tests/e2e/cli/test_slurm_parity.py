"""The same input to Giveway and to Slurm 22.05."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

import pytest

from harness.api import Json
from harness.cluster import PROGRAMS, REPOSITORY, public_folder
from harness.shell import Shell, administrator
from harness.site import Site
from harness.slurm import slurm_commands

CASES = REPOSITORY.parent / "shared/sbatch-cases.jsonl"
MEBIBYTES = {"Mi": 1, "Gi": 1024}
SECONDS = {"d": 86400, "h": 3600, "m": 60}

# Prints what should be the same on both, with the job's own numbers and names taken out.
REPORT = r"""#!/bin/bash
names='NTASKS|NPROCS|NNODES|JOB_NUM_NODES|N?TASKS_PER_NODE|JOB_CPUS_PER_NODE|CPUS_ON_NODE|CPUS_PER_TASK'
names+='|MEM_PER_.*|JOB_NAME|NODEID|PROCID|LOCALID|RESTART_COUNT|ARRAY_TASK_.*|STEP_(ID|NUM_.*|TASKS_PER_NODE)'
show="env | grep -E '^SLURM_($names)=' | sort | xargs"
echo "$# $1 $FROM_SUBMITTER $([[ $PWD == "$SLURM_SUBMIT_DIR" ]] && echo in the submit folder)"
sh -c "$show"
srun -l sh -c "$show" | sort
(ulimit -S -s 65536 -n 333; srun sh -c 'echo stack $(ulimit -s) files $(ulimit -n)')
"""
LAYOUTS = [
    "-N2 -n2 -c32 --mem=50G",
    "-N2 -n3 -c2 --mem-per-cpu=500",
    "-N2 --ntasks-per-node=2 --mem=1G -J 'two words'",
    "-n8 --ntasks-per-node=4 --mem=1G",
    "-n4 --mem-per-cpu=1G -o 'out-%x-%5j-%%.txt' -e 'err-%J.txt'",
    "-N2 --mem=1G",
    "-N2 --exclusive --mem=1G",
    "-c4 --mem-per-cpu=2000",
    "--array=2-6:4 --mem=1G",
]


def as_slurm_tells_it(spec: Json) -> Json:
    tasks, resources, nodes = spec.get("tasks", {}), spec["resources"], spec.get("nodes", 1)
    per_node = spec.get("tasksPerNode", 1)
    told = {"name": spec["displayName"],
            "nodes": f"{nodes}-{spec.get('maxNodes', nodes)}" if "nodes" in spec else "1",
            "tasks": tasks.get("count", nodes * per_node),
            "cpusPerTask": tasks.get("cpus") or resources["cpus"] // per_node}
    for field in ("timeLimit", "timeMin"):
        if field in spec:
            parts = re.findall(r"(\d+)(.)", spec[field])
            told[f"{field}Seconds"] = sum(int(count) * SECONDS[unit] for count, unit in parts)
    variables = {variable["name"]: variable.get("value") for variable in spec["env"]}
    if memory := tasks.get("memory") or resources.get("memory"):
        mebibytes = int(memory[:-2]) * MEBIBYTES[memory[-2:]]
        if "SLURM_MEM_PER_CPU" in variables:
            told["memoryPerCpuMiB"] = mebibytes // (tasks.get("cpus") or resources["cpus"])
        else:
            told["memoryPerNodeMiB"] = mebibytes
    if array := spec.get("array"):
        indices = re.sub(r"(\d+)-(\d+):(\d+)", lambda m: ",".join(
            map(str, range(int(m[1]), int(m[2]) + 1, int(m[3])))), array["indices"])
        told["array"] = indices + (f"%{array['maxParallel']}" if "maxParallel" in array else "")
    return told


@pytest.mark.skipif(not CASES.exists(), reason="needs ../shared/sbatch-cases.jsonl")
def test_directives_mean_what_they_mean_to_slurm(tmp_path: Path) -> None:
    shell = Shell(tmp_path, {"PATH": f"{PROGRAMS}:{os.defpath}"})
    differences = []
    for case in map(json.loads, CASES.read_text().splitlines()):
        (tmp_path / "job.sh").write_text(case["script"])
        result = shell.run("giveway submit job.sh --dry-run -o json")
        told = {"refused": True}
        if result.returncode == 0:
            told = as_slurm_tells_it(json.loads(result.stdout)["spec"])
        if told != case["slurm"]:
            differences.append((case["script"].splitlines()[1], told.get("memoryPerNodeMiB", told)))
    assert differences == [("#SBATCH --mem=1.5G", 1536)]  # which Slurm refuses


@pytest.fixture
def slurm() -> Iterator[Shell]:
    with public_folder() as folder, slurm_commands(folder / "cluster", nodes=2) as commands:
        yield Shell(folder, {"PATH": f"{commands}:{os.defpath}", "SBATCH_PARTITION": "high"})


def files_left_by_layouts(shell: Shell) -> dict[str, list[str]]:
    """One job at a time, since the layout depends on what is free."""
    (shell.folder / "report.sh").write_text(REPORT)
    files = {}
    for number, options in enumerate(LAYOUTS):
        folder = shell.folder / f"layout-{number}"
        folder.mkdir()
        folder.chmod(0o777)
        job_id = shell(f"cd {folder.name}; "
                       f"FROM_SUBMITTER=yes sbatch --parsable {options} ../report.sh 'a b'; "
                       "while [[ $(squeue -h) ]]; do sleep 0.1; done").strip()
        for file in folder.iterdir():
            name = file.name.replace(job_id.zfill(5 if file.name.startswith("out-") else 0), "ID", 1)
            files[f"{options}: {name}"] = file.read_text().splitlines()
    return files


@pytest.mark.needs_root
def test_scripts_get_the_same_layout_variables_and_files(site: Site, slurm: Shell) -> None:
    with ThreadPoolExecutor() as both:
        ours, theirs = both.map(files_left_by_layouts, [administrator(site), slurm])
    assert len(theirs) == len(LAYOUTS) + 2
    assert ours == theirs

    for line in ("squeue", "squeue --start", "squeue -l", "squeue -O jobid,name:.10,state", "sinfo",
                 "sinfo -s", "sinfo -N", "sinfo -Nl", "sinfo -l", "sinfo -R"):
        heading = f"{line} | grep -v '20[0-9][0-9]$' | sed -n 1p"  # -l begins with the date
        assert administrator(site)(heading) == slurm(heading), line

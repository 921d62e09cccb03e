"""MPI programs, from a bare srun and from mpirun, with no option, variable or host file."""

import os
import re
import shutil
from collections import Counter
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import pytest

from harness.cluster import public_folder
from harness.images import MARKER, add_program, make_root
from harness.job import Job
from harness.mpi import KINDS, Mpi, Rank, assert_one_world, build, build_pmi2_client, ranks_in
from harness.namespaces import island
from harness.nodes import DECLARED, ExtraNode, extra_node, operator_flag
from harness.processes import is_alive, is_frozen, text_of
from harness.shell import sbatch
from harness.site import Site, numbers_after
from harness.waiting import wait_for

EXAMPLES_TOTAL = 40 * (0 + 1 + 2 + 3)
BLOCK = ["east", "east", "west", "west"]
WITH_GPUS = ("--cpus=32", "--memory=128Gi", "--gpus=2")
Builder = Callable[[str], Mpi]
Pair = Sequence[ExtraNode]


@pytest.fixture(scope="module")
def mpi() -> Iterator[Builder]:
    with public_folder() as folder:
        yield cache(lambda kind: build(kind, folder))


@contextmanager
def nodes_on_one_host(site: Site, first: str, second: str) -> Iterator[Pair]:
    """MPI listens on every interface, so they have a network of their own, with one address for both."""
    if os.geteuid() != 0:
        pytest.skip("needs root, for a network namespace")
    with island(operator_flag(site.cluster, "--listen")) as network:
        network.join(network, "10.77.0.1")
        with extra_node(site, first, WITH_GPUS, network.prefix_with_own_sysfs) as one, \
                extra_node(site, second, WITH_GPUS, network.prefix_with_own_sysfs) as other:
            yield one, other


@pytest.fixture
def pair(site: Site) -> Iterator[Pair]:
    with nodes_on_one_host(site, "east", "west") as nodes:
        yield nodes


def submit(site: Site, pair: Pair, body: str, **spec: Any) -> Job:
    """Two tasks on each node."""
    return site.submit("world", script=f"#!/bin/sh\n{body}\n", nodes=2, tasksPerNode=2, cpus=2,
                       nodeNames=[node.name for node in pair], **spec)


def output_of(site: Site, pair: Pair, body: str, **spec: Any) -> str:
    job = submit(site, pair, "set -e\n" + body, **spec)
    job.wait("Succeeded")
    return job.output


def all_ranks(job: Job) -> list[Rank]:
    wait_for(lambda: len(ranks_in(job.output)) == 4)
    return ranks_in(job.output)


def servers_on(pair: Pair) -> list[int]:
    """The processes of giveway-pmi."""
    programs = [f"{node.state}/spool/bin/giveway-pmi\0" for node in pair]
    return [int(file.parent.name) for file in Path("/proc").glob("[0-9]*/cmdline")
            if text_of(file) in programs]


def files_used_by(pids: Sequence[int]) -> set[Path]:
    """Those in shared memory that they have mapped."""
    texts = (text_of(Path(f"/proc/{pid}/maps")) for pid in pids)
    return {Path(name) for text in texts for name in re.findall(r"(?m) (/dev/shm/\S+)$", text)}


def test_the_example_spans_two_nodes(site: Site) -> None:
    [job] = site.apply_example("hpc/mpi.yaml")
    job.wait("Succeeded")
    assert Counter(re.findall(r"rank \d on (\S+)", job.output)) == {"node-01": 2, "node-02": 2}
    assert numbers_after("the total is", job.output) == [EXAMPLES_TOTAL]


@pytest.mark.parametrize("kind", KINDS)
def test_a_bare_srun_starts_one_world_in_any_layout(site: Site, pair: Pair, mpi: Builder, kind: str) -> None:
    program = mpi(kind).program
    said = output_of(site, pair, f"""
        srun {program} > block
        srun -m cyclic {program} > cyclic
        srun -m arbitrary -w west,east,west {program} > arbitrary""")
    assert_one_world(site.read("block"), BLOCK)
    assert_one_world(site.read("cyclic"), ["east", "west"] * 2)
    assert_one_world(site.read("arbitrary"), ["west", "east", "west"])
    assert said == ""


@pytest.mark.parametrize("kind", KINDS)
def test_a_step_of_one_task_is_a_world_of_one(site: Site, pair: Pair, mpi: Builder, kind: str) -> None:
    assert_one_world(output_of(site, pair, f"srun -n1 -w west {mpi(kind).program}"), ["west"])


def test_steps_side_by_side_are_worlds_of_their_own(site: Site, pair: Pair, mpi: Builder) -> None:
    step = f"srun --overlap {mpi('openmpi').program} count"
    job = submit(site, pair, f"{step} > first &\n{step} > second && wait $!")
    wait_for(lambda: "round" in site.read("first") and "round" in site.read("second"))
    (site.folder / "go").touch()
    job.wait("Succeeded")
    assert_one_world(site.read("first"), BLOCK)
    assert_one_world(site.read("second"), BLOCK)


def test_a_client_of_pmi_2_learns_its_world(site: Site, pair: Pair) -> None:
    client = build_pmi2_client(site.folder)
    output_of(site, pair, f"srun {client} > block; srun --mpi=pmi2 -m cyclic {client} > cyclic")
    for name, mapping in {"block": "(vector,(0,2,2))", "cyclic": "(vector,(0,2,1))"}.items():
        assert sorted(site.read(name).splitlines()) == [f"rank {n} of 4: sum 6, {mapping}" for n in range(4)]


def test_mpi_can_be_named_listed_or_turned_off(site: Site, pair: Pair, mpi: Builder) -> None:
    job = submit(site, pair, f"""
        srun --mpi=pmix {mpi("openmpi").program} > pmix
        srun --mpi=pmi2 {mpi("mpich").program} > pmi2
        srun --mpi=none {mpi("mpich").program} > none
        SLURM_MPI_TYPE=none srun env > variables
        srun --mpi=list > list
        srun --mpi=lam touch ran""")
    job.wait("Failed", exitCode=1)
    assert_one_world(site.read("pmix"), BLOCK)
    assert_one_world(site.read("pmi2"), BLOCK)
    assert [(rank.number, rank.size) for rank in ranks_in(site.read("none"))] == [(0, 1)] * 4
    assert "SLURM_PROCID=3" in site.read("variables") and not re.search("(?m)^PMI", site.read("variables"))
    assert site.read("list").split()[-3:] == ["none", "pmi2", "pmix"]
    assert "--mpi is pmix, pmi2, none or list" in job.output and not (site.folder / "ran").exists()


@pytest.mark.parametrize("kind, mode, code, reason", [
    *((kind, "abort", 7, "task 3 has aborted with code 7") for kind in KINDS),
    *((kind, "die", 137, "task 3 has ended without MPI_Finalize") for kind in ("openmpi", "mpich")),
    ("openmpi", "quit", 1, "task 3 has ended without MPI_Finalize")])
def test_a_rank_that_leaves_ends_the_step_on_every_node(site: Site, pair: Pair, mpi: Builder, kind: str,
                                                        mode: str, code: int, reason: str) -> None:
    job = submit(site, pair, f"srun {mpi(kind).program} {mode}; echo code $?; exec sleep 600")
    pids = [rank.pid for rank in all_ranks(job)]
    shared = files_used_by(pids)
    (site.folder / "go").touch()
    assert wait_for(lambda: numbers_after("(?m)^code", job.output)) == [code]
    assert reason in job.output and not any(map(is_alive, pids))
    wait_for(lambda: not servers_on(pair) and not any(file.exists() for file in shared),
             f"the servers and {shared} to go")


@pytest.mark.parametrize("kind", ["openmpi", "mpich"])
def test_a_rank_that_never_joins_ends_the_step(site: Site, pair: Pair, mpi: Builder, kind: str) -> None:
    job = submit(site, pair, f"srun {mpi(kind).program} shirk")
    job.wait("Failed", reason="NonZeroExit", exitCode=1)
    assert "task 3 has ended without MPI_Init" in job.output


@pytest.mark.parametrize("kind", ["openmpi", "mpich"])
def test_a_failure_after_finalizing_spares_the_others(site: Site, pair: Pair, mpi: Builder,
                                                      kind: str) -> None:
    job = submit(site, pair, f"srun {mpi(kind).program} fail-late")
    job.wait_for_output("task 3 on west: exited with code 5")
    (site.folder / "go").touch()
    job.wait("Failed", reason="NonZeroExit", exitCode=5)
    assert sorted(re.findall(r"rank (\d) has outlived it", job.output)) == ["0", "1", "2"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_world_is_frozen_and_thawed_in_mid_run(site: Site, pair: Pair, mpi: Builder, kind: str) -> None:
    job = submit(site, pair, f"srun {mpi(kind).program} count", tier="stateful")
    job.wait_for_output("round")
    pids = [rank.pid for rank in all_ranks(job)]
    urgent = site.start("urgent", tier="high", cpus=32, on="west")
    wait_for(lambda: all(map(is_frozen, pids)))
    urgent.wait_for_ticks(3)
    (site.folder / "go").touch()
    urgent.finish()
    job.wait("Succeeded", attempt=1, preemptions=1)
    assert_one_world(job.output, BLOCK)


def test_a_server_runs_only_while_a_step_uses_mpi(site: Site, pair: Pair, mpi: Builder) -> None:
    job = submit(site, pair, f"""
        srun sh -c 'echo waiting; until [ -e next ]; do sleep 0.1; done'
        srun {mpi("openmpi").program} count
        echo over; exec sleep 600""")
    wait_for(lambda: job.output.count("waiting") == 4)
    assert servers_on(pair) == []
    (site.folder / "next").touch()
    ranks = all_ranks(job)
    servers = servers_on(pair)
    assert [Path(f"/proc/{pid}").stat().st_uid for pid in servers] == [site.cluster.uid] * 2
    shared = files_used_by([*servers, *(rank.pid for rank in ranks)])
    assert shared
    (site.folder / "go").touch()
    job.wait_for_output("over")
    wait_for(lambda: not servers_on(pair) and not any(file.exists() for file in shared),
             f"the servers and {shared} to go")


@pytest.mark.parametrize("stand_in, cause", [
    ("#!/bin/sh\necho libpmix.so.2: cannot open shared object file >&2; exit 127", "libpmix.so.2"),
    (None, "giveway-pmi")])
def test_a_server_that_cannot_run_fails_the_step_with_the_reason(site: Site, pair: Pair, mpi: Builder,
                                                                 stand_in: str | None, cause: str) -> None:
    server = pair[1].state / "spool/bin/giveway-pmi"
    server.write_text(stand_in) if stand_in else server.unlink()
    job = submit(site, pair, f"srun true && echo others run && srun {mpi('openmpi').program}")
    job.wait("Failed", reason="NonZeroExit")
    assert job.output.startswith("others run\n")
    assert re.search(f"on west, the server for MPI .*{cause}", job.output)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.needs_plain_build
def test_a_world_runs_in_an_image(site: Site, pair: Pair, mpi: Builder, kind: str) -> None:
    if not shutil.which("apptainer", path=site.cluster.env["PATH"]):
        pytest.skip("needs apptainer, which scripts/test installs where micromamba is on PATH")
    with public_folder() as root:
        make_root(root)
        add_program(root, mpi(kind).program, *mpi(kind).folders)
        body = f"srun sh -c 'test -e {MARKER} && exec /bin/{kind}'"
        assert_one_world(output_of(site, pair, body, image=str(root)), BLOCK)


@pytest.mark.needs_root
@pytest.mark.parametrize("kind", KINDS)
def test_a_world_spans_nodes_with_networks_of_their_own(site: Site, mpi: Builder, kind: str) -> None:
    operator = operator_flag(site.cluster, "--listen")
    with island(operator) as one, island(operator) as other:
        one.join(other, "10.77.0.1", "10.77.0.2")
        flags = [[*DECLARED, f"--address=10.77.0.{host}"] for host in (1, 2)]
        with extra_node(site, "east", flags[0], one.prefix_with_own_sysfs) as east, \
                extra_node(site, "west", flags[1], other.prefix_with_own_sysfs) as west:
            assert_one_world(output_of(site, (east, west), f"srun {mpi(kind).program}"), BLOCK)


@pytest.mark.parametrize("names, kinds", [(("a.example.test", "b.example.test"), ["openmpi"]),
                                          (("n.one.test", "n.two.test"), ["openmpi", "mpich"]),
                                          (("n.one.test", "n.two.test"), ["openmpi5"])])
def test_nodes_may_have_names_with_a_domain(site: Site, mpi: Builder, names: tuple[str, str],
                                            kinds: list[str]) -> None:
    steps = [f"srun {mpi(kind).program} > {kind}" for kind in kinds]
    with nodes_on_one_host(site, *names) as pair:
        output_of(site, pair, "\n".join([*steps, f"{mpi(kinds[0]).mpirun} {mpi(kinds[0]).program} > mpirun"]))
    for name in (*kinds, "mpirun"):
        assert_one_world(site.read(name), sorted(names * 2))


@pytest.mark.parametrize("kind", KINDS)
def test_mpirun_has_all_that_the_job_has_on_each_node(site: Site, pair: Pair, mpi: Builder,
                                                      kind: str) -> None:
    # What srun's own tasks would be held to must not reach mpirun's daemons.
    (site.folder / "job.sh").write_text(f"""#!/bin/sh
        nproc
        SLURM_CPU_BIND=threads {mpi(kind).mpirun} --bind-to none {mpi(kind).program}""")
    _, job = sbatch(site, "-w east,west -N2 --ntasks-per-node=2 --gpus-per-task=1 -m cyclic job.sh")
    job.wait("Succeeded")
    cpus = int(job.output.split()[0])
    assert [(rank.number, rank.total, rank.neighbours, rank.cpus, rank.gpus)
            for rank in ranks_in(job.output)] == [(number, 6, 2, cpus, "0,1") for number in range(4)]


@pytest.mark.parametrize("kind, options", [("openmpi", "--host localhost:2"), ("mpich", "-hosts localhost"),
                                           ("openmpi5", "--host localhost:2")])
def test_each_task_of_a_step_may_start_a_world_with_mpirun(site: Site, pair: Pair, mpi: Builder, kind: str,
                                                           options: str) -> None:
    alone = "env -u SLURM_JOBID -u SLURM_JOB_ID -u SLURM_NODELIST"
    mpirun, program = mpi(kind).mpirun, mpi(kind).program
    output_of(site, pair, f"""
        srun -n2 -o %t.out {alone} {mpirun} -n 2 {options} {program}
        SLURM_OVERLAP=1 srun sh -c '[ $SLURM_PROCID != 0 ] || {mpirun} {program}' > across""")
    assert [(rank.total, rank.neighbours) for rank in ranks_in(site.read("across"))] == [(6, 2)] * 4
    assert_one_world(site.read("0.out"), ["east"] * 2)
    assert_one_world(site.read("1.out"), ["west"] * 2)

"""Open MPI's mpirun, unchanged and with no host file."""

import re
from collections import Counter

import pytest

from harness.job import Job
from harness.nodes import extra_node
from harness.processes import is_frozen
from harness.site import Site, numbers_after
from harness.waiting import wait_for

RIGHT_TOTAL = 40 * (0 + 1 + 2 + 3)


def ranks_of(job: Job) -> list[tuple[str, str]]:
    """Each rank's node and process id."""
    return re.findall(r"rank \d on (\S+) as process (\d+)", job.output)


def test_an_all_reduce_spans_two_nodes(site: Site) -> None:
    [job] = site.apply_example("hpc/mpi.yaml")
    job.wait("Succeeded")
    assert Counter(node for node, _ in ranks_of(job)) == {"node-01": 2, "node-02": 2}
    assert numbers_after("the total is", job.output) == [RIGHT_TOTAL]


def test_an_all_reduce_is_frozen_and_thawed_in_mid_run(site: Site) -> None:
    [job] = site.apply_example("hpc/mpi.yaml")
    wait_for(lambda: len(ranks_of(job)) == 4)
    urgent = site.start("urgent", tier="high", cpus=32, on="node-02")
    urgent.wait_for_ticks(10)
    assert all(is_frozen(int(pid)) for _, pid in ranks_of(job))
    assert "the total is" not in job.output
    urgent.finish()
    job.wait("Succeeded", attempt=1, preemptions=1)
    assert len(ranks_of(job)) == 4 and numbers_after("the total is", job.output) == [RIGHT_TOTAL]


@pytest.mark.parametrize("names", [("a.example.test", "b.example.test"), ("n.one.test", "n.two.test")])
def test_nodes_may_have_names_with_a_domain(site: Site, names: tuple[str, str]) -> None:
    with extra_node(site, names[0]), extra_node(site, names[1]):
        [job] = site.apply_example("hpc/mpi.yaml", nodeNames=list(names))
        job.wait("Succeeded")
    assert Counter(node for node, _ in ranks_of(job)) == dict.fromkeys(names, 2)

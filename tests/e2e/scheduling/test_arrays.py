"""One object for many tasks."""

import json

from harness.site import Site
from harness.waiting import wait_for

NOTE_START = "echo $GIVEWAY_ARRAY_INDEX.$GIVEWAY_ATTEMPT >> starts"
UNTIL_RELEASED = NOTE_START + """
until [ -e release-$GIVEWAY_ARRAY_INDEX ] || [ -e release-all ]; do sleep 0.1; done
"""


def wait_for_starts(site: Site, *expected: str) -> None:
    """Each is an index and an attempt, such as 7.2."""
    wait_for(lambda: len(site.read("starts").split()) >= len(expected), f"the starts {expected}")
    assert sorted(site.read("starts").split()) == sorted(expected)


def test_every_index_runs_once(site: Site) -> None:
    [job] = site.apply_example("hpc/array.yaml")
    status = job.wait("Succeeded")
    assert status["array"]["succeeded"] == 20
    results = {file.stem: file.read_text() for file in (job.folder / f"sweep-{status['jobId']}").iterdir()}
    assert results == {str(index): f"{index * index}\n" for index in range(0, 100, 5)}


def test_failed_tasks_are_named_and_the_others_still_run(site: Site) -> None:
    job = site.submit("some-fail", "echo $SLURM_JOB_ID; [ $SLURM_ARRAY_TASK_ID = 3 ]",
                      array={"indices": "1,3,7"})
    status = job.wait("Failed", reason="TasksFailed")
    assert [status["array"][field] for field in ("succeeded", "failed", "failedIndices")] == [1, 2, "1,7"]
    assert len({int(site.read(f"slurm-{status['jobId']}_{index}.out")) for index in (1, 3, 7)}) == 3


def test_max_parallel_holds_and_can_be_raised(site: Site) -> None:
    job = site.submit("throttled", UNTIL_RELEASED, array={"indices": "0-9", "maxParallel": 2})
    wait_for_starts(site, "0.1", "1.1")
    assert job.wait("Running")["array"]["pending"] == 8
    job.patch(array={"maxParallel": 3})
    wait_for_starts(site, "0.1", "1.1", "2.1")


def test_a_task_is_preempted_alone_and_a_finished_one_never_runs_again(site: Site) -> None:
    (site.folder / "release-0").touch()
    job = site.submit("sweep", UNTIL_RELEASED, tier="scavenger", cpus=32, array={"indices": "0-2"})
    wait_for_starts(site, "0.1", "1.1", "2.1")
    site.cluster.kill("operator")
    site.cluster.start("operator")
    site.start("urgent", cpus=32).finish()
    wait_for(lambda: len(site.read("starts").split()) > 3)
    (site.folder / "release-all").touch()
    assert job.wait("Succeeded", preemptions=1)["array"]["succeeded"] == 3
    assert site.read("starts").split()[3:] in (["1.2"], ["2.2"])


def test_the_largest_array_has_a_small_status_and_can_be_cancelled(site: Site) -> None:
    job = site.submit("huge", UNTIL_RELEASED, cpus=32, array={"indices": "0-99999"})
    wait_for_starts(site, "0.1", "1.1")
    assert job.wait("Running")["array"]["pending"] == 99998
    job.patch(cancel=True)
    assert len(json.dumps(job.wait("Cancelled"))) < 64 << 10
    wait_for_starts(site, "0.1", "1.1")


def test_large_specs_reach_a_node_in_several_messages_and_a_huge_one_is_refused(site: Site) -> None:
    def ballast(count: int) -> list[dict[str, str]]:
        return [{"name": f"BALLAST{number}", "value": 120_000 * "x"} for number in range(count)]

    heavy = site.submit("heavy", "true", array={"indices": "0-31"}, env=ballast(5), on="node-01")
    assert heavy.wait("Succeeded")["array"]["succeeded"] == 32
    assert "768Ki" in site.submit("huge", env=ballast(7)).wait("Failed", reason="InvalidSpec")["message"]

"""The database fails, or the operator does. Scheduling goes on, and each attempt has one record."""

import pytest

from harness.databases import Database
from harness.records import sacct, wait_for_records
from harness.shell import Shell, sbatch
from harness.site import Site
from harness.waiting import wait_for


def history_is_up(site: Site) -> bool:
    return site.cluster.metrics().total("giveway_history_up") == 1


@pytest.mark.parametrize("fault", [
    "locked", pytest.param("full", marks=pytest.mark.needs_root), "away", "slow"])
def test_jobs_run_through_a_fault_and_none_is_forgotten(site: Site, sh: Shell, database: Database,
                                                        fault: str) -> None:
    if not hasattr(database, fault):
        pytest.skip("SQLite has no server that could be away or slow")
    numbers = []

    def has_noticed() -> bool:
        """A full disk shows only once the database needs another page."""
        numbers.append(sh("sbatch --parsable --wait -o /dev/null -a 1-20 --wrap true").strip())
        return not history_is_up(site)

    with getattr(database, fault)():
        wait_for(has_noticed, "the operator to notice")
        expiring = site.submit("expiring", "exit 3", ttlAfterFinished="1s")
        erased = site.submit("erased", "exit 4")
        others = f"{expiring.wait('Failed')['jobId']},{erased.wait('Failed')['jobId']}"
        erased.delete()
        assert "The history" in sh.run("giveway check").stdout
        assert "history" in sh.run(f"sacct -j {others}").stderr
        site.cluster.kill("operator")
        site.cluster.start("operator")
        site.submit("later", "true").wait("Succeeded")
        assert expiring.exists

    wait_for_records(sh, f"-X -D -j {others}", "State,ExitCode", ["FAILED|3:0", "FAILED|4:0"])
    wait_for_records(sh, f"-X -D -j {','.join(numbers)}", "State,NNodes", ["COMPLETED|1"] * 20 * len(numbers))
    wait_for(lambda: history_is_up(site) and not expiring.exists)


def test_an_operator_that_keeps_dying_records_each_task_once(site: Site, sh: Shell) -> None:
    script = "echo >> ran; exit $((SLURM_ARRAY_TASK_ID % 7))"
    number, job = sbatch(site, f"-a 1-150%8 -o /dev/null --wrap '{script}'")
    for count in (10, 50, 100):
        wait_for(lambda: len(site.read("ran")) >= count)
        site.cluster.kill("operator")
        site.cluster.start("operator")
    job.wait("Failed")
    assert sacct(sh, f"-X -D -j {number}", "JobID,ExitCode") == [
        f"{number}_{index}|{index % 7}:0" for index in range(1, 151)]
    assert len(site.read("ran")) == 150
    wait_for(lambda: not any(site.cluster.directory.glob("**/runs/*/launch.json")), "nodes to forget results")

"""Finished jobs leave etcd, and go on counting."""

from contextlib import contextmanager
from typing import Iterator

from harness.faults import own_operator
from harness.records import sacct
from harness.shell import Shell, sbatch
from harness.site import Site
from harness.waiting import wait_for


@contextmanager
def operator_with(site: Site, flag: str) -> Iterator[None]:
    site.cluster.stop("operator")
    with own_operator(site, [*site.cluster.command_of("operator"), flag]):
        wait_for(lambda: site.cluster.probe("/readyz") == 200)
        site.settle()
        yield


def test_a_submitted_job_goes_an_applied_one_stays_and_both_can_be_depended_on(site: Site, sh: Shell) -> None:
    with operator_with(site, "--keep-finished=1s"):
        sh("giveway submit --dry-run - | kubectl apply -f -", "#!/bin/sh\n#SBATCH -J applied\ntrue\n")
        wait_for(lambda: site.cluster.metrics().total("giveway_kept_finished_jobs") == 1)
        good, bad = (sh(f"sbatch --parsable -a 1-2 --wrap {code}").strip() for code in ("true", "false"))
        wait_for(lambda: sh("kubectl get pjob -o name") == "preemptiblejob.giveway.dev/applied\n")

        sh(f"sbatch --wait -d afterok:{good},afternotok:{bad}_2 --wrap 'touch ran'")
        assert (site.folder / "ran").exists()
        never = sh(f"sbatch --parsable -d afterok:{bad} --wrap true").strip()
        wait_for(lambda: sacct(sh, f"-X -j {never}", "Reason") == ["DependencyNeverSatisfied"])
        assert "there is no job" in sh.fails("sbatch -d afterok:987654321 --wrap true")


def test_the_oldest_go_sooner_when_there_are_too_many(site: Site, sh: Shell) -> None:
    with operator_with(site, "--max-finished-jobs=2"):
        jobs = [sbatch(site, "--wait --wrap true") for _ in range(4)]
        wait_for(lambda: [job.exists for _, job in jobs] == [False, False, True, True])
        assert sacct(sh, f"-X -j {','.join(number for number, _ in jobs)}", "State") == ["COMPLETED"] * 4

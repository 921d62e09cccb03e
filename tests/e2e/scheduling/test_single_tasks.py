"""A task of an array is changed, and depended on, as a job is."""

import pytest

from harness.faults import wait_until_frozen
from harness.processes import is_frozen
from harness.records import sacct, wait_for_records
from harness.shell import Shell, administrator, ordinary_user, sbatch
from harness.site import Site
from harness.waiting import wait_for

# Each task ends with the code that is written to its file.
TASK = """#!/bin/sh
task=$SLURM_JOB_NAME.$SLURM_ARRAY_TASK_ID
trap 'echo USR1 >> $task.signals' USR1
echo $$ > $task.pid
until [ -s $task.code ]; do sleep 0.1; done
exit $(cat $task.code)
"""


@pytest.fixture
def sh(site: Site) -> Shell:
    (site.folder / "task.sh").write_text(TASK)
    return administrator(site)


def pid_of(site: Site, task: str) -> int:
    return int(wait_for(lambda: site.read(f"{task}.pid"), f"{task} to start"))


def test_a_task_that_requeues_itself_starts_again_alone(site: Site, sh: Shell) -> None:
    (site.folder / "again.sh").write_text("""#!/bin/sh
echo $SLURM_ARRAY_TASK_ID:$SLURM_RESTART_COUNT >> starts
if [ $SLURM_ARRAY_TASK_ID != 2 ] && [ -z "$SLURM_RESTART_COUNT" ]; then
  scontrol requeue $SLURM_JOB_ID
  sleep 1000
fi
until [ $(wc -l < starts) -ge 5 ]; do sleep 0.1; done
""")
    number, job = sbatch(site, "-a 0-2 again.sh")
    job.wait("Succeeded")
    assert sorted(site.read("starts").split()) == ["0:", "0:1", "1:", "1:1", "2:"]
    assert sacct(sh, f"-X -D -j {number}", "State") == [*["REQUEUED", "COMPLETED"] * 2, "COMPLETED"]
    assert sacct(sh, f"-X -j {number}", "State") == ["COMPLETED"] * 3


def test_one_task_is_held_signalled_frozen_and_extended(site: Site, sh: Shell) -> None:
    number, job = sbatch(site, "-J a --hold -t 10 -a 1-3 task.sh")
    sh(f"scontrol release {number}_1 {number}_3")
    first, third = pid_of(site, "a.1"), pid_of(site, "a.3")
    assert sh("squeue -h -t PD -o '%i %r'") == f"{number}_2 JobHeldUser\n"

    sh(f"scancel --batch --signal=USR1 {number}_3")
    wait_for(lambda: site.read("a.3.signals") == "USR1\n")
    sh(f"scontrol update JobId={number}_1 TimeLimit=30")
    wait_for_records(sh, f"-X -j {number}", "TimelimitRaw", ["30", "10", "10"])
    sh(f"scontrol suspend {number}_1")
    wait_until_frozen(first)
    assert not is_frozen(third) and not site.read("a.1.signals") and not site.read("a.2.pid")
    sh(f"scontrol resume {number}_1; scontrol release {number}_2; echo 0 | tee a.1.code a.2.code a.3.code")
    job.wait("Succeeded")


def test_an_ended_job_or_task_is_brought_back(site: Site, sh: Shell) -> None:
    number, job = sbatch(site, "--wrap '[ -n \"$SLURM_RESTART_COUNT\" ]'")
    job.wait("Failed")
    sh(f"scontrol requeue {number}")
    wait_for_records(sh, f"-X -D -j {number}", "State", ["FAILED", "COMPLETED"])
    job.wait("Succeeded", attempt=2)
    assert sacct(sh.with_env(TZ="UTC"), f"-X -j {number}", "Eligible") == [job.status["revivalTime"][:19]]

    number, array = sbatch(site, "-J a -a 1-2 task.sh")
    sh("echo 0 > a.1.code; echo 5 > a.2.code")
    array.wait("Failed")
    sh(f"rm a.1.pid; echo 0 > a.2.code; scontrol requeue {number}_2")
    wait_for_records(sh, f"-X -D -j {number}", "State", ["COMPLETED", "FAILED", "COMPLETED"])
    array.wait("Succeeded")
    assert not site.read("a.1.pid")

    number, cancelled = sbatch(site, "-J c task.sh")
    pid_of(site, "c.")
    sh(f"scancel {number}")
    cancelled.wait("Cancelled")
    sh(f"echo 0 > c..code; scontrol requeue {number}")
    wait_for_records(sh, f"-X -D -j {number}", "State", ["CANCELLED", "COMPLETED"])

    number, unstarted = sbatch(site, "--hold --wrap true")
    sh(f"scancel {number}")
    unstarted.wait("Cancelled")
    sh(f"scontrol requeue {number}")
    wait_for_records(sh, f"-X -j {number}", "State", ["PENDING"])

    number, once = sbatch(site, "--no-requeue --wrap false")
    once.wait("Failed")
    assert "must not be requeued" in sh.fails(f"scontrol requeue {number}")


def test_the_rest_of_a_cancelled_array_stays_cancelled_when_a_task_comes_back(site: Site, sh: Shell) -> None:
    number, job = sbatch(site, "-J a -a 0-3%1 task.sh")
    pid_of(site, "a.0")
    assert sacct(sh, f"-X -j {number}_2", "JobIDRaw") == [str(int(number) + 2)]
    sh(f"scancel {number}")
    job.wait("Cancelled")
    sh(f"echo 0 > a.3.code; scontrol requeue {number}_3")
    wait_for_records(sh, f"-X -j {number}", "JobID,State", [
        f"{number}_0|CANCELLED", f"{number}_3|COMPLETED", f"{number}_[1-2]|CANCELLED"])


def test_a_job_waits_for_one_task_and_an_array_for_its_counterparts(site: Site, sh: Shell) -> None:
    number, _ = sbatch(site, "-J a -a 1-3 task.sh")
    _, single = sbatch(site, f"-d afterok:{number}_1 --wrap true")
    paired, _ = sbatch(site, f"-d aftercorr:{number} -a 1-3 --wrap true")
    single.wait("Pending", reason="Dependency")
    sh("echo 0 > a.1.code; echo 1 > a.3.code")
    single.wait("Succeeded")
    wait_for_records(sh, f"-X -j {paired}", "State", ["COMPLETED", "PENDING", "CANCELLED"])
    sh("echo 0 > a.2.code")
    wait_for_records(sh, f"-X -j {paired}", "State", ["COMPLETED", "COMPLETED", "CANCELLED"])
    assert "has no task 9" in sh.fails(f"sbatch -d afterok:{number}_9 --wrap true")


def test_after_is_met_by_a_cancellation(site: Site, sh: Shell) -> None:
    number, _ = sbatch(site, "--hold --wrap true")
    _, follower = sbatch(site, f"-d after:{number} --wrap true")
    follower.wait("Pending", reason="Dependency")
    sh(f"scancel {number}")
    follower.wait("Succeeded")


def test_a_task_has_no_limit_of_its_own_before_its_array_starts(site: Site) -> None:
    ada = ordinary_user(site, "ada")
    number, job = sbatch(site, "--hold -t 1 -a 1-2 --wrap true", ada)
    assert "only once its array has started" in ada.fails(f"scontrol update JobId={number}_1 TimeLimit=9-0")
    with pytest.raises(AssertionError, match="index of a task"):
        job.patch(array={"restartRequests": {"1" * 1000: 1}})

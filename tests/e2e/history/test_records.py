"""What sacct says of tasks, attempts and steps."""

import pytest

from harness.cluster import BUILD
from harness.job import COUNT, seconds_between
from harness.records import sacct, wait_for_records
from harness.shell import Shell, ordinary_user, sbatch
from harness.site import Site
from harness.waiting import wait_for


def test_each_task_has_its_own_state_code_times_and_node(site: Site, sh: Shell) -> None:
    number, job = sbatch(site, "-a 0-2 -c 20 --wrap 'sleep $SLURM_ARRAY_TASK_ID; exit $SLURM_ARRAY_TASK_ID'")
    job.wait("Failed")
    assert sacct(sh, f"-X -j {number}", "JobID,State,ExitCode") == [
        f"{number}_0|COMPLETED|0:0", f"{number}_1|FAILED|1:0", f"{number}_2|FAILED|2:0"]
    rows = [row.split("|") for row in sacct(sh, f"-X -j {number}", "ElapsedRaw,Start,End,NodeList")]
    for index, (elapsed, start, end, _) in enumerate(rows):
        assert int(elapsed) >= index and seconds_between(start, end) >= index
    assert {row[3] for row in rows} == {"node-01", "node-02"}
    assert sacct(sh, f"-X -j {number}_1", "JobIDRaw") == [str(int(number) + 1)]
    assert sacct(sh, f"-X -j {int(number) + 2}", "JobID") == [f"{number}_2"]


@pytest.mark.needs_root
def test_each_task_has_its_own_cause(site: Site, sh: Shell) -> None:
    script = "[ $SLURM_ARRAY_TASK_ID = 3 ] || exit 7; tail /dev/zero"
    number, job = sbatch(site, f"-a 2,3 --mem=64M --wrap '{script}'")
    job.wait("Failed")
    assert sacct(sh, f"-X -j {number}", "State,ExitCode") == ["FAILED|7:0", "OUT_OF_MEMORY|0:9"]
    assert "code 7" in sh(f"giveway why {number}_2") and "memory" not in sh(f"giveway why {number}_2")
    assert "memory" in sh(f"giveway why {number}_3")
    assert "ExitCode=7:0" in sh(f"scontrol show job {number}_2")


def test_steps_have_lines_of_their_own(site: Site, sh: Shell) -> None:
    script = 'srun true; srun -N1 -n1 -J own --mem=50M sh -c "exit 4"; srun sleep 1000'
    number, job = sbatch(site, f"-N2 --wrap '{script}'")
    fields = "JobID,JobName,State,ExitCode,NNodes"
    ended = [f"{number}.0|true|COMPLETED|0:0|2", f"{number}.1|own|FAILED|4:0|1"]
    wait_for_records(sh, f"-j {number}", fields, [
        f"{number}|wrap|RUNNING|0:0|2", f"{number}.batch|batch|RUNNING|0:0|1", *ended,
        f"{number}.2|sleep|RUNNING|0:0|2"])
    sh(f"scancel {number}")
    job.wait("Cancelled")
    wait_for_records(sh, f"-j {number}", "State", [
        "CANCELLED", "CANCELLED", "COMPLETED", "FAILED", "CANCELLED"])
    assert sacct(sh, f"-j {number}.1", fields) == ended[1:]
    assert sacct(sh, f"-j {number}.1", "AllocTRES") == ["cpu=1,mem=50M,node=1"]


def test_time_frozen_is_suspended_and_not_elapsed(site: Site, sh: Shell) -> None:
    job = site.start("paused")
    number = job.status["jobId"]
    job.patch(suspend=True)
    job.wait_until_frozen("SuspendedByUser")
    wait_for(lambda: sacct(sh, f"-X -j {number}", "Suspended") >= ["00:00:03"])
    job.patch(suspend=False)
    job.wait("Running")
    job.finish()
    [row] = sacct(sh, f"-X -j {number}", "ElapsedRaw,Suspended,Start,End")
    elapsed, suspended, start, end = row.split("|")
    paused = seconds_between("2000-01-01T00:00:00", f"2000-01-01T{suspended}")
    assert paused >= 3 and abs(int(elapsed) + paused - seconds_between(start, end)) <= 2


@pytest.mark.needs_root
@pytest.mark.needs_plain_build
def test_the_peak_of_memory_counts_what_is_allocated_and_no_files(site: Site, sh: Shell) -> None:
    def mebibytes(command: str) -> float:
        number, job = sbatch(site, f"--mem=1G --wrap '{command}'")
        job.wait("Succeeded")
        assert "of 1.00 GB" in sh(f"seff {number}")
        return int(sacct(sh, f"-j {number}.batch", "MaxRSS")[0].removesuffix("K")) / 1024

    assert mebibytes("dd if=/dev/zero of=big bs=64K count=4800; sleep 1; rm big") < 20
    sh(f"install -m 755 {BUILD}/tests/bin/memory_user .")
    assert 200 < mebibytes("./memory_user heap 200 exit") < 230


def test_the_sum_of_an_accounts_records_is_what_it_was_charged(site: Site, sh: Shell) -> None:
    site.add_account("summed")
    site.add_tier("double", priority=5, usageFactor=2, onPreemption="Requeue")
    site.settle()
    array = site.submit("array", "sleep 1", user="summed", cpus=10, array={"indices": "1-4"})
    twice = site.start("twice", user="summed", tier="double", cpus=8, nodes=2)
    twice.wait_for_ticks(10)
    twice.patch(restartRequest=1)
    twice.pid(attempt=2)
    twice.finish(attempt=2)
    array.wait("Succeeded")
    site.submit("free", "sleep 1", user="summed", tier="scavenger", cpus=30).wait("Succeeded")
    rows = [row.split("|") for row in sacct(sh, "-a -X -D -A summed", "CPUTimeRAW,QOS")]
    total = sum(int(seconds) * {"normal": 1, "double": 2, "scavenger": 0}[tier] for seconds, tier in rows)
    assert len(rows) == 7 and total > 70
    rounding = 4 * 0.5 + 2 * 2 * 0.5
    wait_for(lambda: abs(site.api.status("Account", "summed").get("usedCpuSeconds", 0) - total) <= rounding)


def test_repeated_options_add_up_and_filters_choose(site: Site, sh: Shell) -> None:
    first, good = sbatch(site, "-J good -w node-01 --wrap true")
    second, bad = sbatch(site, "-J bad -w node-02 -q high --wrap false")
    good.wait("Succeeded")
    bad.wait("Failed")
    both = f"-X -j {first} -j {second}"
    assert sacct(sh, both, "JobID -o State") == [f"{first}|COMPLETED", f"{second}|FAILED"]
    for choice in ("--name bad", "-s F", "-N node-02", "-q high"):
        assert sacct(sh, f"{both} {choice}", "JobID") == [second]
    assert sacct(sh, f"{both} -S now+1hour", "JobID") == sacct(sh, f"{both} -E now-1hour", "JobID") == []
    assert len(sacct(sh, f"{both} -S 01/01 -E now+1hour", "ALL")[0].split("|")) == len(sh("sacct -e").split())


def test_deleting_a_job_erases_nothing(site: Site, sh: Shell) -> None:
    ada = ordinary_user(site, "ada")
    done = site.submit("done", "echo result; exit 3", user="ada")
    running = site.start("running", "echo begun" + COUNT, user="ada")
    waiting = site.submit("waiting", hold=True, user="ada")
    statuses = (done.wait("Failed"), running.status, waiting.wait("Pending"))
    numbers = [str(status["jobId"]) for status in statuses]
    ada("kubectl delete pjob done running waiting")
    wait_for_records(ada, f"-X -j {','.join(numbers)}", "JobName,State,NodeList", [
        "done|FAILED|node-01", "running|CANCELLED|node-01", "waiting|CANCELLED|None assigned"])
    assert {"done", "running", "waiting"} <= set(ada("giveway history").split())
    assert "code 3" in ada("giveway why done") and ada(f"giveway logs {numbers[0]}") == "result\n"
    assert "object is gone" in ada.fails(f"scontrol requeue {numbers[0]}")

    bo = ordinary_user(site, "bo")
    assert sacct(bo, f"-X -j {numbers[0]}", "User,State,WorkDir") == ["ada|FAILED|"]
    assert sacct(ada, f"-X -j {numbers[0]}", "WorkDir") == [str(site.folder)]
    assert "result" not in bo.run(f"giveway logs {numbers[0]}").stdout
    shown = bo("giveway history -A -o json")
    assert "done" in shown and str(site.folder) not in shown and "logToken" not in shown


def test_a_name_is_text_in_the_database(site: Site, sh: Shell) -> None:
    name = "x'); DROP TABLE jobs; -- :v1 ? é🔥"
    number, job = sbatch(site, '-J "$NAME" --wrap true', sh.with_env(NAME=name))
    job.wait("Succeeded")
    job.delete()
    assert sacct(sh, f"-X -j {number}", "JobName") == [name]
    assert number in sh.with_env(NAME=name)('giveway why "$NAME"')


def test_the_largest_array_costs_few_records_for_tasks_that_never_ran(site: Site, sh: Shell) -> None:
    number, job = sbatch(site, "--hold -a 1-100000 --wrap true")
    sh(f"scancel '{number}_[3-100000]'")
    wait_for(lambda: sacct(sh, f"-X -j {number}_99999", "State") == ["CANCELLED"])
    assert sacct(sh, f"-X -s PD -j {number}", "JobID") == [f"{number}_[1-2]"]
    sh(f"scontrol release {number}")
    wait_for(lambda: "completionTime" in job.status)
    rows = sacct(sh, f"-X -j {number}", "JobID,State")
    assert rows[:2] == [f"{number}_1|COMPLETED", f"{number}_2|COMPLETED"]
    assert len(rows) < 30 and rows[-1].endswith("-100000]|CANCELLED")


def test_a_request_that_no_cluster_could_meet_spoils_no_record(site: Site, sh: Shell) -> None:
    job = site.submit("vast", nodes=2000, memory="64Ti", notBefore="9999-12-31T23:59:59-23:59",
                      excludeNodes=[f"{number}".rjust(150, "n") for number in range(4000)])
    number = job.wait("Pending")["jobId"]
    sh("scancel vast")
    job.wait("Cancelled")
    sh("scontrol requeue vast")
    wait_for(lambda: job.status["phase"] == "Pending")
    job.delete()
    wait_for_records(sh, f"-X -j {number}", "State", ["CANCELLED"])
    assert "vast" in sh("giveway history") and len(sh("giveway history -o json")) < 500_000

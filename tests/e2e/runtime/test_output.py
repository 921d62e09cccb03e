"""Output files: each run of a job has its own lines once, and nobody's are lost."""

import pytest

from harness.job import COUNT
from harness.shell import Shell, administrator, sbatch
from harness.site import Site
from harness.waiting import wait_for

pytestmark = pytest.mark.needs_root

FIVE_ROWS = "seq 3; [ $GIVEWAY_ATTEMPT -gt 1 ] || sleep 600; seq 4 5"


@pytest.fixture
def sh(site: Site) -> Shell:
    return administrator(site)


def test_a_file_starts_empty_unless_appending_is_asked_for(site: Site, sh: Shell) -> None:
    for word in ("old", "new"):
        steps = f"echo {word}; srun -o step echo {word}"
        site.submit(word, steps, output="job").wait("Succeeded")
        sh(f"srun -o outer echo {word}; srun -o outer-log --open-mode=append echo {word}")
        appending = f"echo {word}; srun -o step-log echo {word}"
        site.submit(f"{word}-log", appending, output="job-log", openMode="Append").wait("Succeeded")
    for name in ("job", "step", "outer"):
        assert (site.read(name), site.read(f"{name}-log")) == ("new\n", "old\nnew\n"), name


def test_a_requeued_job_has_its_rows_once_and_the_earlier_ones_beside_them(site: Site, sh: Shell) -> None:
    job_id, job = sbatch(site, f"-q scavenger -N2 -c32 -o rows.csv --wrap '{FIVE_ROWS}'")
    with sh.background(f"giveway logs -f {job_id}", "followed") as follower:
        wait_for(lambda: site.read("followed") == "1\n2\n3\n")
        urgent = site.start("urgent", tier="high")
        wait_for(lambda: "Preempted by" in site.read("followed"))
        urgent.finish()
        job.wait("Succeeded", attempt=2)
        assert follower.wait(60) == 0
    earlier = site.read("rows.csv.attempt-1")
    assert earlier.startswith("1\n2\n3\ngiveway: Preempted by default/urgent")
    assert site.read("rows.csv") == sh(f"giveway logs {job_id}") == "1\n2\n3\n4\n5\n"
    assert sh(f"giveway logs --attempt 1 {job_id}") == earlier
    assert site.read("followed") == earlier + site.read("rows.csv")


def test_a_file_that_an_arrays_tasks_share_is_emptied_once_and_never_moved(site: Site, sh: Shell) -> None:
    say = "echo $SLURM_ARRAY_TASK_ID; srun -o steps printenv SLURM_ARRAY_TASK_ID"
    for indices in (range(10, 13), range(6)):
        sh(f"sbatch --wait -a {indices[0]}-{indices[-1]}%2 -o all --wrap '{say}'")
        for name in ("all", "steps"):
            assert sorted(map(int, site.read(name).split())) == list(indices), name

    job = site.submit("shared", "echo $GIVEWAY_ATTEMPT; sleep 600", output="all", array={"indices": "0-1"})
    wait_for(lambda: site.read("all") == "1\n1\n")
    job.patch(restartRequest=1)
    wait_for(lambda: site.read("all") == "1\n1\n2\n2\n")
    assert not list(site.folder.glob("*.attempt-*"))


def test_a_step_does_not_empty_a_file_that_others_write_to(site: Site) -> None:
    job = site.submit("farm", output="job", tasks={"count": 2}, nodes=1, script="""
        echo before
        srun -n1 -o job echo step
        srun -n1 -o shared sh -c 'echo first; until [ -e second ]; do sleep 0.1; done' &
        until [ -s shared ]; do sleep 0.1; done
        srun -n1 -o shared echo second
        touch second; wait""")
    job.wait("Succeeded")
    assert (site.read("job"), site.read("shared")) == ("before\nstep\n", "first\nsecond\n")


def test_each_node_of_a_command_has_a_file_and_logs_shows_all(site: Site, sh: Shell) -> None:
    job = site.submit("spread", "echo from $GIVEWAY_NODE_RANK", nodes=2)
    job_id = job.wait("Succeeded")["jobId"]
    assert (site.read(f"slurm-{job_id}.out"), site.read(f"slurm-{job_id}.out.rank-1")) == ("from 0\n",
                                                                                           "from 1\n")
    assert sh("giveway logs spread") == sh("giveway logs -f spread") == "from 0\nfrom 1\n"
    assert sh("giveway logs spread --rank 1") == "from 1\n"
    site.submit("quiet", "echo nothing", nodes=2, output="/dev/null").wait("Succeeded")


def test_logs_follows_a_file_that_the_job_empties(site: Site, sh: Shell) -> None:
    rewrite = "echo first; until [ -e go ]; do sleep 0.1; done; : > out; echo what follows is longer"
    job = site.submit("rewrites", rewrite + COUNT, output="out")
    with sh.background("giveway logs -f rewrites", "followed") as follower:
        wait_for(lambda: site.read("followed") == "first\n")
        (site.folder / "go").touch()
        job.finish()
        assert follower.wait(60) == 0
    assert site.read("followed") == "first\nwhat follows is longer\n"


def test_a_steps_earlier_rows_are_kept_and_a_new_job_leaves_no_old_companions(site: Site) -> None:
    step = "srun -N1 -n1 -o step printenv GIVEWAY_ATTEMPT"
    shell = f"echo $GIVEWAY_ATTEMPT; [ $GIVEWAY_NODE_RANK = 1 ] || {step}"
    job = site.start("wide", shell + COUNT, nodes=2, output="out")
    job.patch(restartRequest=1)
    job.finish(attempt=2)
    names = ("step", "step.attempt-1", "out", "out.attempt-1", "out.rank-1")
    assert [site.read(name) for name in names] == ["2\n", "1\n", "2\n", "1\n", "2\n"]
    site.submit("narrow", shell, output="out").wait("Succeeded")
    assert [site.read(name) for name in names] == ["1\n", "", "1\n", "", ""]

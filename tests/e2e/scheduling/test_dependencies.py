"""Jobs that wait for other jobs."""

from harness.job import COUNT, Job
from harness.site import Site


def submit_after(site: Site, name: str, other: str, condition: str = "Succeeded") -> Job:
    return site.submit(name, "echo ran", dependsOn=[{"job": other, "condition": condition}])


def test_a_job_finds_what_the_one_before_it_made(site: Site) -> None:
    _, analyse, on_failure = site.apply_example("hpc/dependencies.yaml")
    analyse.wait("Succeeded")
    assert analyse.output == "100 numbers.txt\n"
    assert "prepare" in on_failure.wait("Failed", reason="DependencyNeverSatisfied")["message"]
    assert not on_failure.has_started


def test_each_condition_after_a_failure(site: Site) -> None:
    first = site.start("first", COUNT + "exit 1")
    succeeded, failed, finished, started = [
        submit_after(site, condition.lower(), "first", condition)
        for condition in ("Succeeded", "Failed", "Finished", "Started")
    ]
    downstream = submit_after(site, "downstream", "succeeded")
    started.wait("Succeeded")
    for job in (succeeded, failed, finished):
        assert "first" in job.wait("Pending", reason="Dependency")["message"]

    first.release()
    for job in (failed, finished):
        job.wait("Succeeded")
        assert job.output == "ran\n"
    for job in (succeeded, downstream):
        job.wait("Failed", reason="DependencyNeverSatisfied")
        assert job.output == ""


def test_a_cycle_is_reported(site: Site) -> None:
    chicken = submit_after(site, "chicken", "egg")
    egg = submit_after(site, "egg", "chicken")
    assert "chicken" in egg.wait("Pending", reason="DependencyCycle")["message"]
    assert "egg" in chicken.wait("Pending", reason="DependencyCycle")["message"]

"""Jobs under Apptainer, from an image that is built here."""

from pathlib import Path
from typing import Iterator

import pytest

from harness.cluster import Cluster, run
from harness.images import MARKER, Image, image_folder, loopback_registry
from harness.job import COUNT
from harness.processes import is_alive, text_of
from harness.shell import administrator
from harness.site import Site
from harness.waiting import wait_for

LOOK_AROUND = f"test -e {MARKER} && echo $(id -u) $(pwd) $MODEL $GIVEWAY_JOB_NAME"


@pytest.fixture(scope="module")
def folder(cluster: Cluster) -> Iterator[Path]:
    with image_folder(cluster) as made:
        yield made


@pytest.fixture(scope="module")
def image(folder: Path) -> Image:
    return Image(folder)


def assert_runs_in(site: Site, source: str) -> None:
    job = site.submit("contained", LOOK_AROUND, image=source, env=[{"name": "MODEL", "value": "fires"}])
    job.wait("Succeeded")
    assert f"{site.cluster.uid} {site.folder} fires contained" in job.output.splitlines()


def test_a_sandbox_folder(site: Site, image: Image) -> None:
    assert_runs_in(site, str(image.sandbox))


@pytest.mark.needs_plain_build
def test_a_job_in_an_image_submits_jobs(site: Site, image: Image) -> None:
    line = "sbatch --wait --export=NONE -o child.out --wrap 'echo from the child' && squeue --me -h -o %j"
    job = site.submit("parent", line, image=str(image.sandbox))
    job.wait("Succeeded")
    assert job.output.endswith("parent\n") and site.read("child.out") == "from the child\n"


def test_an_oci_archive(site: Site, image: Image) -> None:
    assert_runs_in(site, f"oci-archive:{image.archive}")


def test_a_sif_file(site: Site, image: Image, folder: Path) -> None:
    run("apptainer", "build", "--disable-cache", folder / "busybox.sif", image.sandbox, env=site.cluster.env)
    assert_runs_in(site, str(folder / "busybox.sif"))


def test_an_image_from_a_registry_is_fetched_once(site: Site, image: Image, folder: Path) -> None:
    with loopback_registry(folder) as registry:
        image.push(registry, "busybox")
        source = f"docker://{registry}/busybox:latest"
        [job] = site.apply_example("hpc/container.yaml", image=source)
        [node] = job.wait("Succeeded")["nodes"]
        assert text_of(job.folder / "from-the-container.txt").startswith(f"user {site.cluster.uid} in /")

        fetched = text_of(folder / "registry.log").count('"GET /v2/busybox/blobs/')
        site.submit("again", LOOK_AROUND, image=source, on=node).wait("Succeeded")
        assert text_of(folder / "registry.log").count('"GET /v2/busybox/blobs/') == fetched > 0

        missing = site.submit("missing", image=f"docker://{registry}/no-such-image:latest")
        assert "no-such-image" in missing.wait("Failed", reason="LaunchFailed")["message"]


def test_a_missing_image_fails_the_job_with_the_reason(site: Site, folder: Path) -> None:
    job = site.submit("missing", image=str(folder / "missing.sif"))
    message = job.wait("Failed", reason="LaunchFailed")["message"]
    assert "missing.sif" in message and "no such file" in message.lower()


def test_a_container_freezes_thaws_and_stops(site: Site, image: Image) -> None:
    job = site.start("contained", f"test -e {MARKER} || exit 1" + COUNT, image=str(image.sandbox))
    job.patch(suspend=True)
    job.wait_until_frozen("SuspendedByUser")
    job.patch(suspend=False)
    job.wait_for_ticks()
    job.patch(cancel=True)
    job.wait("Cancelled")
    assert not is_alive(job.pid())


def test_steps_run_inside_the_jobs_image(site: Site, image: Image) -> None:
    script = f"#!/bin/sh\nsrun sh -c 'test -e {MARKER} && echo $SLURMD_NODENAME'\n"
    job = site.submit("contained", script=script, image=str(image.sandbox), nodes=2)
    job.wait("Succeeded")
    assert set(site.cluster.nodes) <= set(job.output.splitlines())


def test_the_images_variables_win_unless_the_user_names_them(site: Site, folder: Path) -> None:
    image = Image(folder / "java", "JAVA_HOME=/opt/java", "LEVEL=image")
    (site.folder / "conda").mkdir()
    (site.folder / "conda/basename").write_text("#!/bin/sh\necho the wrong program\n")
    (site.folder / "conda/basename").chmod(0o755)
    look = "basename /right; echo $JAVA_HOME $LEVEL $TOKEN"
    (site.folder / "job.sh").write_text(f"#!/bin/sh\n{look}\nsrun sh -c '{look}'\n")
    administrator(site)("PATH=$PWD/conda:$PATH JAVA_HOME=/host LEVEL=named TOKEN=kept "
                        f"sbatch --wait -o out -e err --export=ALL,LEVEL "
                        f"--image=oci-archive:{image.archive} job.sh")
    assert site.read("out") == "right\n/opt/java named kept\n" * 2


def test_a_tag_is_looked_up_once_for_each_job(site: Site, folder: Path) -> None:
    note = "echo $VERSION >> $GIVEWAY_JOB_NAME.versions"
    with loopback_registry(folder) as registry:
        Image(folder / "one", "VERSION=1").push(registry, "moving")
        source = f"docker://{registry}/moving:latest"
        site.submit("cached", "true", image=source, on="node-01").wait("Succeeded")
        Image(folder / "two", "VERSION=2").push(registry, "moving")
        job = site.start("long", note + COUNT, image=source, nodes=2)
        Image(folder / "three", "VERSION=3").push(registry, "moving")
        site.cluster.kill("operator")
        site.cluster.start("operator")
        job.patch(restartRequest=1)
        wait_for(lambda: len(site.read("long.versions").split()) == 4)
        site.submit("later", note, image=source, array={"indices": "1-2"}).wait("Succeeded")
    assert site.read("long.versions").split() == ["2"] * 4
    assert site.read("later.versions").split() == ["3"] * 2

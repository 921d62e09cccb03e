"""Jobs under Apptainer, from an image that is built here."""

import shutil
from pathlib import Path
from typing import Iterator

import pytest

from harness.cluster import Cluster, public_folder, run
from harness.images import MARKER, Image, loopback_registry
from harness.job import COUNT
from harness.processes import is_alive, text_of
from harness.site import Site

LOOK_AROUND = f"test -e {MARKER} && echo $(id -u) $(pwd) $MODEL $GIVEWAY_JOB_NAME"


@pytest.fixture(scope="module")
def folder(cluster: Cluster) -> Iterator[Path]:
    if not shutil.which("apptainer", path=cluster.env["PATH"]):
        pytest.skip("needs apptainer, which scripts/test installs where micromamba is on PATH")
    with public_folder() as made:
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

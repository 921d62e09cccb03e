"""Images built with no registry, on a base from debootstrap. The base and its layers stay in the cache."""

import fcntl
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness.cluster import BUILD, REPOSITORY, run
from harness.tools import cache_folder

BASE = "localhost/debootstrap:bookworm"


def buildah(*arguments: object, timeout: int = 600) -> str:
    __tracebackhide__ = True
    storage = cache_folder() / "images"
    return run("buildah", "--root", storage / "root", "--runroot", storage / "run", *arguments,
               timeout=timeout).strip()


def _make_base() -> None:
    container = buildah("from", "scratch")
    try:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder, "root")
            run("debootstrap", "--variant=minbase", "bookworm", root)
            run("sh", "-c", 'cd "$0" && rm -r var/cache/apt/* var/lib/apt/lists/* usr/share/locale/*', root)
            buildah("copy", container, root, "/")
        buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin", container)
        buildah("commit", container, BASE)
    finally:
        buildah("rm", container)


def build(tag: str, context: Path, *options: object, timeout: int = 600) -> None:
    storage = cache_folder() / "images"
    storage.mkdir(parents=True, exist_ok=True)
    with (storage / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if BASE not in buildah("images", "--format", "{{.Name}}:{{.Tag}}").split():
            _make_base()
    buildah("build", "--isolation=chroot", "--pull-never", "--layers", "--force-rm",
            f"--build-arg=BASE={BASE}", "--tag", tag, *options, context, timeout=timeout)


@contextmanager
def temporary_image(context: Path, *options: object, timeout: int = 600) -> Iterator[str]:
    tag = f"localhost/test:{uuid.uuid4().hex}"
    build(tag, context, *options, timeout=timeout)
    try:
        yield tag
    finally:
        buildah("rmi", tag)


@contextmanager
def giveway_image() -> Iterator[str]:
    """The Dockerfile, with the programs that are already built in place of its build stage."""
    build("localhost/giveway-runtime", REPOSITORY, "--target=runtime")  # a tag keeps that layer
    with tempfile.TemporaryDirectory() as stage:
        run("cmake", "--install", BUILD, "--prefix", f"{stage}/installed", "--strip")
        with temporary_image(REPOSITORY, f"--build-context=build={stage}") as tag:
            yield tag


@contextmanager
def files_of(image: str) -> Iterator[Path]:
    """A copy, which may be changed."""
    container = buildah("from", "--pull-never", image)
    try:
        yield Path(buildah("mount", container))
    finally:
        buildah("rm", container)

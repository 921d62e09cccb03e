"""The manual: its tutorial works as it is written, its links lead somewhere, and its picture is current."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator
from xml.etree import ElementTree

import pytest

from harness.cluster import PROGRAMS, REPOSITORY, public_folder, run
from harness.waiting import wait_for

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^]]+\]: +(\S+)", re.MULTILINE)

# These change nothing, so a reader who is faster than the cluster can type them again.
ONLY_LOOKS = re.compile(r"(giveway (queue|nodes|why|logs)|squeue|kubectl get)\b.*\n")

# What the tutorial says will differ, and the widths of columns, which follow from that.
VARYING = {
    r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d": "DATE",
    r"\b(\d+[dhms])+\b": "DURATION",
    r"\b(sweep|urgent)-[a-z0-9]{5}\b": r"\1-RANDOM",
    r"[ \t]+": " ",
}


@dataclass
class Example:
    """A block of commands, and the block of text after it that says what they print."""

    commands: str
    shown: str | None = None


def examples_in(page: Path) -> list[Example]:
    examples: list[Example] = []
    for language, block in FENCED.findall(page.read_text()):
        if language == "sh":
            examples.append(Example(block))
        else:
            assert language == "text" and examples[-1].shown is None, f"no command prints this:\n{block}"
            examples[-1].shown = block
    return examples


def steady_lines(text: str) -> list[str]:
    for pattern, replacement in VARYING.items():
        text = re.sub(pattern, replacement, text)
    return [line.strip() for line in text.strip().splitlines()]


def is_as_shown(printed: str, shown: str) -> bool:
    """A line of three dots stands for any lines."""
    pattern = "".join(r"(.*\n)*" if line == "..." else re.escape(line + "\n") for line in steady_lines(shown))
    return re.fullmatch(pattern, "".join(line + "\n" for line in steady_lines(printed))) is not None


class Terminal:
    """Keeps its variables and its folder from one block of commands to the next."""

    def __init__(self, scratch: Path) -> None:
        self.saved = scratch / "variables"
        self.env = {**os.environ, "GIVEWAY_BIN": str(PROGRAMS), "TMPDIR": str(scratch),
                    "PWD": str(REPOSITORY)}
        self.printed = ""

    def type(self, commands: str) -> str:
        result = subprocess.run(["bash", "-aec", f'{commands}env -0 >"$0"', self.saved], cwd=self.env["PWD"],
                                env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                timeout=600)
        assert result.returncode == 0, f"{commands}failed:\n{result.stdout}{result.stderr}"
        self.env = dict(variable.split("=", 1) for variable in self.saved.read_text().split("\0")[:-1])
        self.printed = result.stdout
        return self.printed

    def follow(self, example: Example) -> None:
        commands, shown = example.commands, example.shown
        if shown is None:
            self.type(commands)
        elif ONLY_LOOKS.fullmatch(commands):
            try:
                wait_for(lambda: is_as_shown(self.type(commands), shown), f"{commands}to print:\n{shown}")
            except AssertionError as error:
                raise AssertionError(f"{error}\nIt last printed:\n{self.printed}") from None
        else:
            assert is_as_shown(self.type(commands), shown), f"{commands}printed:\n{self.printed}"


@pytest.fixture
def terminal() -> Iterator[Terminal]:
    with public_folder() as scratch:
        try:
            yield Terminal(scratch)
        finally:
            for left_up in scratch.glob("*/env"):
                run(REPOSITORY / "scripts/cluster", "down", left_up.parent)


def test_the_tutorial_works_as_it_is_written(terminal: Terminal) -> None:
    for example in examples_in(REPOSITORY / "docs/user/tutorial.md"):
        terminal.follow(example)
    assert not (Path(terminal.env["cluster"]) / "env").exists(), "the tutorial leaves its cluster up"


def test_other_output_does_not_pass_for_the_tutorials() -> None:
    shown = "3   sweep   Running   2s\n...\n"
    assert is_as_shown("3 sweep Running 1m4s\nand more\n", shown)
    assert not is_as_shown("3 sweep Pending 2s\n", shown)
    assert not is_as_shown("attempt 1\nattempt 2\n", "attempt 1\n")


def prose_of(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    anchors: set[str] = set()
    for heading in re.findall(r"^#+ +(.*)$", prose_of(page), re.MULTILINE):
        anchor = first = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{first}-{repeats}"
        anchors.add(anchor)
    return anchors


def broken_links_of(page: Path) -> list[str]:
    broken = []
    for inline, by_reference in LINK.findall(re.sub(r"`[^`\n]*`", "", prose_of(page))):
        link = inline or by_reference
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and (target.suffix != ".md" or anchor not in anchors_of(target))):
            broken.append(link)
    return broken


def test_every_link_leads_somewhere() -> None:
    names = run("git", "-C", REPOSITORY, "ls-files", "--cached", "--others", "--exclude-standard", "*.md")
    assert "README.md" in names.splitlines()
    broken = {name: links for name in names.splitlines() if (links := broken_links_of(REPOSITORY / name))}
    assert not broken


def test_a_broken_link_is_found(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text("# A `job`'s end\n[a](#a-jobs-end) [b](page.md#start) ![c](lost.svg) `[d](code)`\n")
    assert broken_links_of(page) == ["page.md#start", "lost.svg"]


def test_the_picture_is_what_its_script_makes(tmp_path: Path) -> None:
    made = tmp_path / "preemption.svg"
    run(REPOSITORY / "scripts/picture", made)
    labels = {text.text for text in ElementTree.parse(made).iter("{http://www.w3.org/2000/svg}text")}
    assert {"urgent", "climate", "told to stop"} <= labels
    assert made.read_text() == (REPOSITORY / "docs/preemption.svg").read_text(), "run scripts/picture"

"""Today's operator opens the history of every schema (tests/fixtures), in each database."""

import json
from pathlib import Path

import pytest

from harness.cluster import REPOSITORY
from harness.databases import Database, new_database
from harness.faults import own_operator
from harness.records import sacct, wait_for_records
from harness.shell import Shell
from harness.site import Site

FIXTURES = sorted((REPOSITORY / "tests/fixtures").glob("history-*.sql"))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda file: file.stem)
def test_every_stored_record_is_there(site: Site, sh: Shell, database: Database, fixture: Path) -> None:
    with new_database(type(database).__name__.lower()) as stored:
        stored.execute(fixture.read_text())
        site.cluster.stop("operator")
        command = [word for word in site.cluster.command_of("operator") if not word.startswith("--history")]
        with own_operator(site, [*command, f"--history={stored.url}"]):
            wait_for_records(sh, "-D -j 1,4", "JobID,JobName,State,ExitCode", [
                "1_0|sweep|COMPLETED|0:0", "1_0.batch|batch|COMPLETED|0:0", "1_1|sweep|FAILED|1:0",
                "1_1.batch|batch|FAILED|1:0", "1_2|sweep|CANCELLED|0:0",
                "4|twice|REQUEUED|0:0", "4.batch|batch|CANCELLED|0:0", "4.0|hostname|COMPLETED|0:0",
                "4|twice|COMPLETED|0:0", "4.batch|batch|COMPLETED|0:0", "4.0|hostname|COMPLETED|0:0"])
            assert sacct(sh, "-X -j 4", "Suspended") == ["00:00:02"] and "twice" in sh("giveway why 4")
            report = json.loads(sh("giveway report --from 2026-12-01 -o json"))
            assert [row["starts"] for row in report["rows"]] == [4]
            assert [made["correction"]["cpuSeconds"] for made in report["corrections"]] == [3600]

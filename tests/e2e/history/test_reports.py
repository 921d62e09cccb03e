"""giveway report and sreport, and corrections of what an account has used."""

import csv
import json

import pytest

from harness.records import sacct
from harness.shell import Shell
from harness.site import Site
from harness.waiting import wait_for


def rows_of(sh: Shell, options: str) -> list[dict[str, float]]:
    rows = json.loads(sh(f"giveway report -o json {options}"))["rows"]
    return [row for row in rows if row["account"] == "007"]


def test_a_report_has_use_waits_and_lost_work_and_splits_exactly(site: Site, sh: Shell) -> None:
    site.add_account("007")
    victim = site.start("victim", user="007", tier="scavenger", cpus=32, on="node-01")
    victim.wait_for_ticks(12)
    cut = sh("date +%FT%T").strip()
    victim.wait_for_ticks(12)
    urgent = site.start("urgent", user="007", cpus=32, on="node-01")
    urgent.wait_for_ticks(12)
    urgent.finish()
    victim.finish(attempt=2)

    start = "--from now-1hour"
    tiers = {row["tier"]: row for row in rows_of(sh, f"{start} --until now+1hour --by account,tier")}
    lost, whole = (int(cell) for cell in sacct(sh, "-a -X -D -A 007", "CPUTimeRAW")[::2])
    assert tiers["scavenger"]["lostCpuSeconds"] == pytest.approx(lost, abs=0.5)
    assert tiers["normal"]["chargedCpuSeconds"] == pytest.approx(whole, abs=0.5)
    assert [tiers["scavenger"][key] for key in ("starts", "preemptions", "chargedCpuSeconds")] == [2, 1, 0]
    assert tiers["scavenger"]["longestWaitSeconds"] > 1

    total = sum(row["cpuSeconds"] for row in tiers.values())
    [before], [after] = rows_of(sh, f"{start} --until {cut}"), rows_of(sh, f"--from {cut} --until now+1hour")
    assert 0 < before["cpuSeconds"] < lost
    assert before["cpuSeconds"] + after["cpuSeconds"] == pytest.approx(total)
    assert sh("sreport -nP -t seconds cluster AccountUtilizationByUser accounts=007 start=now-1hour "
              "end=now+1hour format=Accounts,Login,Used").splitlines() == [
        f"007||{total:.0f}", f"007|007|{total:.0f}"]

    cells = {row["account"]: row for row in csv.DictReader(sh(f"giveway report {start} -o csv").splitlines())}
    assert cells["'007"]["preemptions"] == "1"
    assert "007" in sh(f"giveway report {start} --html page.html") and "<svg" in site.read("page.html")
    assert "--until must be after" in sh.fails("giveway report --from now --until now-1day")


def test_a_refund_thaws_a_job_once_and_stays_on_the_record(site: Site, sh: Shell) -> None:
    reason = "<b>a bad node</b>"
    site.add_account("refunded", budget={"cpuTime": "1h", "period": "Month"})
    job = site.start("job", user="refunded")

    def correct(**correction: str) -> None:
        site.api.patch("Account", "refunded", {"spec": {"corrections": [{**correction, "reason": reason}]}})

    def used() -> float:
        return float(site.api.status("Account", "refunded").get("usedCpuSeconds", 0))

    correct(name="elsewhere", charge="2h")
    job.wait_until_frozen("BudgetExhausted")
    wait_for(lambda: used() >= 7200)
    correct(name="refund", refund="90m")
    job.wait("Running")
    job.finish()
    wait_for(lambda: used() < 3600)
    site.cluster.stop("operator")
    site.cluster.start("operator")
    site.settle()
    assert 1800 <= used() < 2000 and "1h/month" in sh("giveway usage -A").replace("1.0h", "1h")
    made = json.loads(sh("giveway report --from now-1hour -o json --html page.html"))["corrections"]
    assert [each["correction"]["cpuSeconds"] for each in made] == pytest.approx([7200, -5400])
    assert "a bad node" in site.read("page.html") and reason not in site.read("page.html")

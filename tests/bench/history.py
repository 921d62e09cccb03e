"""What questions to the history cost, as it grows."""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from harness.cluster import local_cluster
from harness.databases import Postgresql, Sqlite, new_database
from harness.shell import Shell, administrator
from harness.site import Site

USERS = 150
DAY = 86_400_000
RECENT = 20_000  # records of the last day, at every size. The others are spread over the 29 days before

# Copies of the one real job, with other ids, users and times. Only the columns that queries go by differ.
NUMBERS = """WITH RECURSIVE n(i) AS (
    SELECT CAST({first} AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < {last})"""
COPIES = f"""
{NUMBERS} INSERT INTO attempts
SELECT 'copy-' || i, 0, 1, {{id}}, {{id}}, -1, state, {{user}}, {{user}}, 'account-' || i % 10, tier, pool,
       start_ms - {{age}}, start_ms - {{age}}, end_ms - {{age}}, wait_ms,
       cpu_seconds, gpu_seconds, usage_factor,
       0, 0, 0, replace(replace(record, job_uid, 'copy-' || i), '"jobId":1,', '"jobId":' || ({{id}}) || ',')
FROM n, attempts WHERE job_id = 1;
{NUMBERS} INSERT INTO jobs
SELECT 'copy-' || i, {{id}}, {{id}}, {{user}}, 'copy-' || i, display_name, end_ms - {{age}}, 0, record
FROM n, jobs WHERE job_id = 1;
"""


def fill(database: Sqlite | Postgresql, first: int, last: int) -> None:
    print(f"storing records up to {last}", file=sys.stderr)
    user = f"CASE WHEN i % {USERS} = 0 THEN 'default' ELSE 'user-' || i % {USERS} END"
    age = f"CASE WHEN i <= {RECENT} THEN i * 4000 ELSE {DAY} + i * 7919113 % {29 * DAY} END"
    database.execute(COPIES.format(first=first, last=last, id="10000 + i", user=user, age=age))


def timed(shell: Shell, command: str, samples: int) -> float:
    def once() -> float:
        began = time.monotonic()
        assert shell(command)
        return time.monotonic() - began

    return median(once() for _ in range(samples))


def measure(site: Site, samples: int) -> dict[str, str]:
    shell = administrator(site)
    month = "giveway report --from now-31days --by account,user"
    figures = {
        "`sacct -j`": f"{timed(shell, 'sacct -n -j 15000', samples) * 1000:.0f} ms",
        f"a user's last day, of {RECENT // USERS + 1} jobs":
            f"{timed(shell, 'sacct -n -S now-1day', samples) * 1000:.0f} ms",
        "a report of all the records": f"{timed(shell, month, 3):.2f} s",
    }
    slowest = 0.0
    with ThreadPoolExecutor() as pool:
        report = pool.submit(shell, month)
        while not report.done():
            began = time.monotonic()
            assert site.cluster.probe("/healthz") == 200
            slowest = max(slowest, time.monotonic() - began)
            time.sleep(0.005)
    return {**figures, "the operator's slowest answer meanwhile": f"{slowest * 1000:.0f} ms"}


def measure_in(kind: str, sizes: list[int], samples: int) -> dict[str, dict[str, str]]:
    columns = {}
    with new_database(kind) as database, \
            local_cluster("--nodes", "1", "--operator-flag", f"--history={database.url}") as cluster:
        site = Site(cluster)
        administrator(site)("sbatch --wait --wrap true && sacct")
        for stored, size in zip([0, *sizes], sizes):
            fill(database, stored + 1, size)
            figures = columns[f"{kind}, {size:,}"] = measure(site, samples)
            figures["on disk, for each job"] = f"{database.size() / size / 1000:.1f} KB"
    return columns


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench history", description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--samples", type=int, default=50)
    options = parser.parse_args()
    columns = {title: figures for kind in ("sqlite", "postgresql")
               for title, figures in measure_in(kind, options.records, options.samples).items()}
    print("| Measure |", *(f"{title} |" for title in columns))
    print("|---" * (len(columns) + 1) + "|")
    for name in next(iter(columns.values())):
        print(f"| {name} |", *(f"{figures[name]} |" for figures in columns.values()))


if __name__ == "__main__":
    main()

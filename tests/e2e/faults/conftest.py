"""The tests in this folder share a cluster of their own, which is quick to give up on a node or a leader."""

from typing import Iterator

import pytest

from harness.cluster import Cluster, local_cluster
from harness.faults import LEASE_SECONDS, MOST_WAITING_JOBS


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    with local_cluster("--nodes", "2", "--lease", f"{LEASE_SECONDS}s",
                       "--operator-flag", f"--leader-lease={LEASE_SECONDS}s",
                       "--operator-flag", f"--max-waiting-jobs={MOST_WAITING_JOBS}",
                       "--agent-flag", "--kill-timeout=1s") as started:
        yield started

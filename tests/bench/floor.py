"""What the API server costs, whatever Giveway does, and how many writes Giveway asks of it."""

import json
import statistics
import time

from harness.api import path_of
from harness.cluster import Cluster
from harness.metrics import Metrics
from measures import cpu_seconds_of

WRITES = 300


def writes_so_far(cluster: Cluster, resources: tuple[str, ...]) -> float:
    metrics = Metrics(cluster.kubectl("get", "--raw", "/metrics"))
    return sum(metrics.total("apiserver_request_total", resource=resource, verb=verb)
               for resource in resources for verb in ("POST", "PUT", "PATCH", "DELETE"))


def describe_floor(cluster: Cluster) -> str:
    """Patches the status of a job, and waits for each watch event. The operator must be stopped."""
    job = cluster.api.create("PreemptibleJob", "floor", {"command": ["true"]}, "default")
    writer, watcher = cluster.api.connect(), cluster.api.connect()
    version = job["metadata"]["resourceVersion"]
    watcher.request("GET", f"{path_of('PreemptibleJob')}?watch=1&resourceVersion={version}")
    events = watcher.getresponse()
    servers = [cluster.pid_of("apiserver"), cluster.pid_of("etcd")]
    cpu_before = sum(map(cpu_seconds_of, servers))
    delays = []
    for attempt in range(1, WRITES + 1):
        began = time.perf_counter()
        writer.request("PATCH", path_of("PreemptibleJob", "floor", "default") + "/status",
                       json.dumps({"status": {"attempt": attempt}}),
                       {"Content-Type": "application/merge-patch+json"})
        assert json.loads(events.readline())["object"]["status"]["attempt"] == attempt
        delays.append(time.perf_counter() - began)
        writer.getresponse().read()
    cpu = (sum(map(cpu_seconds_of, servers)) - cpu_before) / WRITES
    return (f"A write costs the API server and etcd {cpu * 1000:.1f} ms of CPU, "
            f"and reaches a watch in {statistics.median(delays) * 1000:.1f} ms.")

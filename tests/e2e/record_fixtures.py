"""Writes tests/fixtures/RELEASE from a local cluster. Run it once for each release, as root:

    /usr/bin/python3 tests/e2e/record_fixtures.py RELEASE
"""

import json
import re
import shutil
import sys
from pathlib import Path

from harness.cluster import REPOSITORY, local_cluster
from harness.faults import uid_of, wait_until_dead
from harness.job import COUNT, KIND
from harness.nodes import ExtraNode, extra_node, stored_status
from harness.site import STANDARD_TIERS, Site
from harness.waiting import wait_for

ARRAY_TASK = f"""echo $GIVEWAY_ARRAY_INDEX >> ran
case $GIVEWAY_ARRAY_INDEX in 0) exit ;; 2) exit 1 ;; esac{COUNT}"""


def set_the_scene(site: Site, node: ExtraNode) -> None:
    site.add_tier("checkpointing", priority=7, onPreemption="Requeue", preempts=["scavenger"],
                  gracePeriod="1m")
    site.add_account("ada", groups=(100,), floor={"cpus": 2}, budget={"cpuTime": "10000h"})
    site.reserve("repairs", nodes=[node.name], start="2099-01-01T00:00:00Z", end="2099-01-02T00:00:00Z")
    site.submit("finished", "true", user="ada").wait("Succeeded")
    site.start("running", user="ada", tier="checkpointing", signal={"name": "USR1"}, timeLimit="2d")
    frozen, requeued = site.start("frozen", user="ada"), site.start("requeued", user="ada", tier="scavenger")
    frozen.patch(suspend=True)
    frozen.wait_until_frozen("SuspendedByUser")
    requeued.patch(hold=True, restartRequest=1)
    requeued.wait("Pending", attempt=1)
    site.start("array", ARRAY_TASK, user="ada", tier="scavenger",
               array={"indices": "0-8:2", "maxParallel": 1})
    ended = site.start("ended", COUNT + "exit 5", user="ada")
    wait_for(lambda: len(list((node.state / "runs").iterdir())) == 4)
    wait_for(lambda: site.api.status("Account", "ada").get("usedCpuSeconds"))
    site.cluster.kill("operator")
    node.kill()
    ended.release()
    wait_until_dead(ended.pid())
    wait_for(lambda: "outcome" in stored_status(node.state, uid_of(ended))["state"])


def scrubbed(text: str, site: Site, node: ExtraNode) -> str:
    for pattern, standard in [
        (re.escape(str(site.folder)), "/home/ada"),
        (re.escape(str(node.state)), "/var/lib/giveway"),
        (r'(/sys/fs/cgroup/\w+)[^"\n]*/giveway-[0-9a-f]{8}', r"\1/giveway"),
        (r'("apptainer":)"[^"]*"', r'\1"/usr/bin/apptainer"'),
        (r'("bootId":")[-0-9a-f]*', r"\g<1>00000000-0000-4000-8000-000000000000"),
        (r'("logToken": ")[^"]*', r"\g<1>" + 32 * "0"),
    ]:
        text = re.sub(pattern, standard, text)
    return text


def record(target: Path) -> None:
    target.mkdir(parents=True)
    with local_cluster("--nodes", "0") as cluster, extra_node(site := Site(cluster), "stored") as node:
        set_the_scene(site, node)
        objects = [item for kind in ("JobTier", "Account", "ComputeNode", "Reservation", KIND)
                   for item in site.api.items(kind)
                   if item["metadata"]["name"] not in (*STANDARD_TIERS, "default")]
        for item in objects:
            del item["metadata"]["managedFields"]
        (target / "objects.json").write_text(scrubbed(json.dumps(objects, indent=1), site, node) + "\n")
        shutil.copytree(node.state, target / "agent", copy_function=shutil.copyfile,
                        ignore=shutil.ignore_patterns("node.key", "lock", "spool", "control"))
        for file in filter(Path.is_file, (target / "agent").rglob("*")):
            file.write_text(scrubbed(file.read_text(), site, node))


if __name__ == "__main__":
    record(REPOSITORY / "tests/fixtures" / sys.argv[1])

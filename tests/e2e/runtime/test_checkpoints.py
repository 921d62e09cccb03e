"""Jobs are dumped and restored by Debian's CRIU, in a guest whose two nodes share a folder for dumps."""

from datetime import datetime, timedelta, timezone
from typing import Any, Iterator

import pytest

from harness.cluster import Cluster, local_cluster
from harness.guest import IN_A_GUEST, Guest, guest
from harness.memory import Bench, MemoryUser
from harness.site import Site
from harness.waiting import wait_for

pytestmark = IN_A_GUEST

NODES = ("left", "right")
FLAGS = "--cpus=4 --memory=400Mi --checkpoint-dir=/disk/store/dumps --checkpoint-size=150Mi"


def start_agent(machine: Guest, name: str, waits: bool = True) -> None:
    machine.start_agent(name, f"{FLAGS} --cgroup=/{name} --pool=guest", waits=waits)


@pytest.fixture(scope="module")
def cluster() -> Iterator[Cluster]:
    with local_cluster("--nodes", "1") as started:
        yield started


@pytest.fixture(scope="module")
def machine(cluster: Cluster, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Guest]:
    with guest(cluster, tmp_path_factory.mktemp("guest")) as started:
        started("mkdir /disk/store")
        for name in NODES:
            start_agent(started, name)
        yield started


@pytest.fixture
def bench(cluster: Cluster, machine: Guest) -> Iterator[Bench]:
    site = Site(cluster)
    site.configure_node("right", drain=True)
    yield Bench(site, machine)
    print(machine.console[-3000:])
    site.clean_up(keeping=NODES)
    wait_for(lambda: not dumps_in(machine), "the dumps of ended jobs to be removed")


def dumps_in(machine: Guest) -> list[str]:
    return [name for name in machine("ls /disk/store/dumps").split() if name != "id"]


def start(bench: Bench, name: str, fills: str = "heap 40", first: str = "", **spec: Any) -> MemoryUser:
    usual = {"tier": "scavenger", "cpus": 4, "memory": "380Mi", "pools": ["guest"], "checkpoint": True}
    return bench.start(name, fills, first, **{**usual, **spec})


def start_urgent(bench: Bench, name: str = "urgent") -> MemoryUser:
    return bench.submit(name, tier="high", cpus=4, memory="400Mi", pools=["guest"])


def giveway(bench: Bench, *arguments: str) -> str:
    return bench.site.cluster.kubectl("giveway", *arguments)


def wait_until_dumped(user: MemoryUser) -> None:
    def is_dumped() -> bool:
        task = user.task
        assert "dumpFailure" not in task, task["dumpFailure"]
        return "dump" in task and task.get("phase") == "Pending"

    wait_for(is_dumped, f"{user.job.name} to be dumped")


def dump_by_draining(bench: Bench, user: MemoryUser) -> None:
    giveway(bench, "drain", "--checkpoint", "left")
    wait_until_dumped(user)


def test_a_preempted_job_is_dumped_and_comes_back_on_another_node(bench: Bench, machine: Guest) -> None:
    orphan = "(sleep 1000 &); echo kept > /dev/shm/note; echo $$ > id.$GIVEWAY_JOB_NAME"
    job = start(bench, "traveller", "heap 40 shm 10", f"{orphan}; trap 'srun cat /dev/shm/note' EXIT")
    urgent = start_urgent(bench)
    wait_until_dumped(job)
    urgent.job.wait("Running", nodes=["left"])
    job.job.wait_for_event("Checkpointed")
    assert "dumped to disk" in giveway(bench, "why", "traveller") and "DUMPED" in giveway(bench, "nodes")
    assert 50 < bench.gauge("store_dumped") < 60
    assert machine("stat -c '%u %a' /disk/store/dumps") == "0 700\n"
    assert machine("find /disk/store/dumps/*.* ! -user 0 -o -perm +022") == ""

    giveway(bench, "undrain", "right")
    job.job.wait("Running", nodes=["right"], attempt=1)
    job.wait_for_ticks()
    wait_for(lambda: not dumps_in(machine), "the dump to be removed")
    pid = max(map(int, machine("pidof memory_user").split()))
    rights = machine(f"grep -e ^Uid -e ^Cap[IPEA] -e ^NoNewPrivs /proc/{pid}/status | cut -f2-")
    assert set(rights.split()) == {str(bench.site.cluster.uid), "0" * 16, "1"}

    giveway(bench, "drain", "--checkpoint", "right")
    wait_until_dumped(job)
    urgent.finish()
    status = job.finish()
    assert job.said("kept") == 1 and status["nodes"] == ["left"] and not status.get("lostCpuSeconds")


def test_a_job_outlasts_its_budget_and_a_power_cut(bench: Bench, machine: Guest) -> None:
    site = bench.site
    site.add_account("marathon", budget={"cpuTime": "100d"})
    job = start(bench, "marathon", tier="normal", timeLimit="60d", user="marathon")
    site.api.patch("Account", "marathon", {"spec": {"budget": {"cpuTime": "1s"}}})
    wait_until_dumped(job)
    job.job.wait("Pending", reason="BudgetExhausted")
    start_urgent(bench).finish()

    uptime = float(machine("sync; cat /proc/uptime").split()[0])
    machine.cut_power()
    machine.boot()
    for name in NODES:
        start_agent(machine, name)
    site.api.patch("Account", "marathon", {"spec": {"budget": {"cpuTime": "200d"}}})
    job.wait_for_ticks()
    assert float(machine("cat /proc/uptime").split()[0]) < uptime, "it slept until the old clock caught up"
    assert job.finish() and job.said("holds 40") == 1


def test_maintenance_dumps_a_job_of_any_tier(bench: Bench) -> None:
    job = start(bench, "serviced", tier="normal")
    soon = datetime.now(timezone.utc) + timedelta(seconds=5)
    bench.site.reserve("cooling", nodes=["left"], start=soon.strftime("%FT%TZ"))
    wait_until_dumped(job)
    bench.site.api.delete("Reservation", "cooling")
    job.finish()


@pytest.mark.parametrize("first, cause", [
    ("sleep 1000 | nc 10.0.2.100 7443 &", "it has a network connection"),
    ("exec 7> locked && chmod 444 locked", "could not open /disk/work/locked again"),
    ("srun sleep 1000 & until pidof sleep; do :; done", "a step of srun is under way"),
])
def test_a_job_that_cannot_be_dumped_goes_on_unharmed(bench: Bench, first: str, cause: str) -> None:
    job = start(bench, "anchored-" + cause.split()[1], first=first)
    giveway(bench, "drain", "--checkpoint", "left")
    job.job.wait_for_event("DumpFailed")
    assert cause in job.job.wait("Running")["message"]
    job.wait_for_ticks()
    job.finish()


def test_when_the_disk_fills_the_tier_has_its_way(bench: Bench, machine: Guest) -> None:
    job = start(bench, "crowded")
    machine("fallocate -l $(($(stat -f -c '%a * %S' /disk) - 20000000)) /disk/ballast")
    try:
        urgent = start_urgent(bench)
        job.job.wait_for_event("DumpFailed")
        urgent.finish()
        assert not dumps_in(machine)
    finally:
        machine("rm /disk/ballast")
    job.job.wait("Running", attempt=2)


def test_a_job_larger_than_the_size_limit_is_not_dumped(bench: Bench, machine: Guest) -> None:
    job = start(bench, "huge", "heap 200", tier="stateful")
    bench.wait_for_use("left", 190)
    urgent = start_urgent(bench)
    wait_for(lambda: "would not free the memory" in urgent.job.status.get("message", ""))
    assert not job.finish().get("preemptions")


@pytest.mark.parametrize("harm, requeue, cause", [
    ("printf damaged | dd of=$(ls -S */pages-* | head -1) bs=1 seek=5000 conv=notrunc", True, "damaged"),
    ("rm -r *.*", False, "missing"),
])
def test_a_job_that_loses_its_dump_says_so(
        bench: Bench, machine: Guest, harm: str, requeue: bool, cause: str) -> None:
    job = start(bench, cause, requeue=requeue)
    dump_by_draining(bench, job)
    machine(f"cd /disk/store/dumps && {harm}")
    giveway(bench, "undrain", "left")
    if requeue:
        job.job.wait("Running", attempt=2)
        job.job.wait_for_event("Requeued")
    else:
        assert cause in job.job.wait("Failed", reason="DumpLost", attempt=1)["message"]


def test_a_restore_opens_no_file_that_the_user_could_not(bench: Bench, machine: Guest) -> None:
    job = start(bench, "relinked", requeue=False)
    dump_by_draining(bench, job)
    machine("cd /disk/work && cp -p relinked.out /disk/roots && chown 0:0 /disk/roots")
    machine("ln -sf /disk/roots /disk/work/relinked.out")
    before = machine("md5sum /disk/roots")
    giveway(bench, "undrain", "left")
    message = job.job.wait("Pending", reason="LaunchFailed")["message"]
    assert "Permission denied" in message and "will be tried again" in message
    assert machine("md5sum /disk/roots") == before and len(dumps_in(machine)) == 1


def test_a_job_that_another_node_cannot_restore_goes_back_to_its_own(bench: Bench, machine: Guest) -> None:
    job = start(bench, "homesick")
    urgent = start_urgent(bench)
    wait_until_dumped(job)
    machine("mv /disk/work/homesick.out /disk/work/away")
    giveway(bench, "undrain", "right")
    wait_for(lambda: job.task["dump"].get("failedOn") == ["right"] and job.task["phase"] == "Pending")
    machine("mv /disk/work/away /disk/work/homesick.out")
    urgent.finish()
    assert job.finish()["nodes"] == ["left"]


def test_the_operator_and_the_agent_may_die_during_a_dump_and_a_restore(bench: Bench, machine: Guest) -> None:
    def kill_and_restart_both() -> None:
        bench.site.cluster.kill("operator")
        machine.kill_agent("left")
        start_agent(machine, "left", waits=False)
        bench.site.cluster.start("operator")

    job = start(bench, "survivor", "heap 120")
    urgent = start_urgent(bench)
    wait_for(lambda: dumps_in(machine))
    kill_and_restart_both()
    urgent.finish()
    wait_for(lambda: "1\n" in machine("ls /disk/left/runs | cut -s -d. -f4"))
    kill_and_restart_both()
    assert job.finish() and job.said("holds 120") == 1


def test_cancelling_a_dumped_job_removes_its_dump(bench: Bench, machine: Guest) -> None:
    job = start(bench, "unwanted")
    dump_by_draining(bench, job)
    assert len(dumps_in(machine)) == 1
    giveway(bench, "cancel", "unwanted")
    assert job.job.wait("Cancelled")["runSeconds"] > 0
    wait_for(lambda: not dumps_in(machine))

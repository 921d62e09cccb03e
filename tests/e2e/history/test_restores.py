"""The steps of docs/admin/recovery.md."""

import gzip
import shutil
import stat
from pathlib import Path

import pytest

from harness.cluster import Cluster, local_cluster, run
from harness.databases import Database, new_database
from harness.job import COUNT, Job
from harness.processes import is_alive
from harness.records import sacct, wait_for_records
from harness.shell import Shell, administrator, ordinary_user, sbatch
from harness.site import Site
from harness.waiting import wait_for


def etcd_flag(cluster: Cluster, flag: str) -> str:
    command = cluster.command_of("etcd")
    return command[command.index(flag) + 1]


def take_snapshot(cluster: Cluster, file: Path) -> None:
    run("etcdctl", "snapshot", "save", file, "--endpoints", etcd_flag(cluster, "--listen-client-urls"),
        "--cacert", etcd_flag(cluster, "--trusted-ca-file"), "--cert", etcd_flag(cluster, "--cert-file"),
        "--key", etcd_flag(cluster, "--key-file"))


def restore_snapshot(cluster: Cluster, file: Path) -> None:
    cluster.kill("apiserver")
    cluster.stop("etcd")
    shutil.rmtree(cluster.directory / "etcd")
    peers = etcd_flag(cluster, "--listen-peer-urls")
    run("etcdctl", "snapshot", "restore", file, "--data-dir", cluster.directory / "etcd",
        "--initial-cluster", f"default={peers}", "--initial-advertise-peer-urls", peers)
    cluster.start("etcd")
    cluster.start("apiserver")


def start_operator_again(site: Site) -> None:
    wait_for(lambda: not is_alive(site.cluster.pid_of("operator")), "the operator to exit")
    site.cluster.stop("operator")
    site.cluster.start("operator")
    site.settle()


def used_by(site: Site, account: str) -> float:
    return float(site.api.status("Account", account).get("usedCpuSeconds", 0))


@pytest.mark.parametrize("operator", ["stopped", "left running"])
def test_after_a_snapshot_of_etcd_nothing_runs_again_and_nothing_is_killed(
        site: Site, sh: Shell, operator: str, tmp_path: Path) -> None:
    site.add_account("ada", budget={"cpuTime": "100h"})
    first = site.start("first", user="ada", cpus=32, requeue=False)
    held = site.submit("held", "echo >> held.ran", user="ada", requeue=False, hold=True)
    waiting = site.submit("waiting", "echo >> waiting.ran", user="ada", dependsOn=[{"job": "first"}])
    held.wait("Pending")
    waiting.wait("Pending")
    again = site.start("again")
    again.finish()
    take_snapshot(site.cluster, tmp_path / "snapshot")

    first.wait_for_ticks(10)
    first.finish()
    held.patch(hold=False)
    held.wait("Succeeded")
    waiting.wait("Succeeded")
    again.patch(restartRequest=1)
    again.pid(attempt=2)
    second = site.start("second", COUNT + "exit 6", user="ada", tier="scavenger", cpus=30)
    forgotten, node = second.status["jobId"], second.status["nodes"][0]
    charged = sum(map(int, sacct(sh, f"-X -j {first.status['jobId']}", "CPUTimeRAW")))
    wait_for(lambda: used_by(site, "ada") >= charged - 1)
    if operator == "stopped":
        site.cluster.stop("operator")
    restore_snapshot(site.cluster, tmp_path / "snapshot")
    start_operator_again(site)

    assert not second.exists and site.cluster.metrics().total("giveway_time_went_back") == 1
    for job in (first, held, waiting):
        job.wait("Succeeded", attempt=1)
    wait_for(lambda: charged - 1 <= used_by(site, "ada") < charged + 30)
    new = site.submit("new", "true", cpus=30, on=node)
    assert new.wait("Pending", reason="Resources")["jobId"] > forgotten
    again.wait_for_ticks(attempt=2)
    second.wait_for_ticks()
    second.release()
    new.wait("Succeeded")
    wait_for_records(sh, f"-X -D -j {forgotten}", "JobName,ExitCode", ["second|6:0"])
    assert first.pid() and site.read("held.ran") == site.read("waiting.ran") == "\n"


def test_a_backup_brings_back_what_a_live_cluster_has_lost(site: Site, sh: Shell) -> None:
    site.add_account("ada", budget={"cpuTime": "100h"})
    running = site.start("running", requeue=False)
    once = site.start("once", user="ada", cpus=32, requeue=False)
    _, sealed = sbatch(site, "--hold --wrap 'printenv TOKEN'", sh.with_env(TOKEN="kept"))
    number = sealed.wait("Pending")["jobId"]
    assert "holds keys" in sh("giveway backup saved")
    assert stat.S_IMODE((site.folder / "saved").stat().st_mode) == 0o600

    once.wait_for_ticks(10)
    once.finish()
    used = wait_for(lambda: used_by(site, "ada") > 30 and used_by(site, "ada"))
    sh(f"kubectl delete -n ada pjob/once account/ada; kubectl delete pjob/{sealed.name}")
    sh("giveway restore saved")
    start_operator_again(site)

    once.wait("Succeeded", attempt=1)
    wait_for(lambda: used <= used_by(site, "ada") < used + 200)
    assert once.pid() and sealed.wait("Cancelled")["jobId"] == number
    sh(f"scontrol requeue {number}")
    wait_for(lambda: sealed.status["phase"] == "Pending")
    sh(f"scontrol release {number}")
    sealed.wait("Succeeded")
    assert sealed.output == "kept\n"
    running.wait_for_ticks()
    running.finish()


def test_a_backup_moves_an_installation_to_a_new_cluster_with_the_other_database(
        site: Site, sh: Shell, database: Database) -> None:
    site.add_account("ada")
    site.submit("past", "sleep 1", user="ada", cpus=32).wait("Succeeded")
    sh("kubectl delete -n ada pjob/past")
    number, held = sbatch(site, "--hold --wrap 'printenv TOKEN'", sh.with_env(TOKEN="kept"))
    used = wait_for(lambda: used_by(site, "ada") >= 32 and used_by(site, "ada"))
    sh("giveway backup saved")
    fields = "JobID,JobName,User,State,ExitCode,Start,CPUTimeRAW"
    records = sacct(sh, "-a -D", fields)

    with new_database("sqlite" if database.url.startswith("postgresql") else "postgresql") as other, \
            local_cluster("--nodes", "1", "--operator-flag", f"--history={other.url}",
                          "--operator-flag", "--leader-lease=3s") as cluster:
        moved = Site(cluster)
        there = administrator(moved)
        there(f"giveway restore {site.folder}/saved")
        wait_for(lambda: not is_alive(cluster.pid_of("operator")), "the operator to exit")
        cluster.stop("operator")
        there("kubectl delete computenode node-02")
        cluster.start("operator")
        wait_for_records(there, "-a -D", fields, records)
        assert used_by(moved, "ada") >= used
        there(f"scontrol release {number}")
        arrived = Job(cluster.api, held.name, "default", site.folder)
        arrived.wait("Succeeded", jobId=int(number))
        assert arrived.output == "kept\n" and int(there("sbatch --parsable --wrap true")) > int(number)


def test_what_is_no_whole_backup_or_no_administrators_changes_nothing(site: Site, sh: Shell) -> None:
    sh("giveway backup saved")
    whole = (site.folder / "saved").read_bytes()
    shorter = gzip.compress(b"".join(gzip.decompress(whole).splitlines(keepends=True)[:-1]))
    for content, complaint in ((whole[:-20], "cut short"), (shorter, "cut short"), (b"", "no backup"),
                               (b"kind: List\n", "no backup")):
        (site.folder / "bad").write_bytes(content)
        assert complaint in sh.fails("giveway restore bad")
    ada = ordinary_user(site, "ada")
    for line in ("giveway backup mine", "giveway restore saved"):
        assert "administrator" in ada.fails(line)
    assert "cannot write" in sh.fails("giveway backup missing/saved")
    assert is_alive(site.cluster.pid_of("operator")) and not list(site.folder.glob("mine*"))

"""Whoever can log in, and is a member, types sbatch."""

import json

import pytest

from harness.api import manifest
from harness.job import KIND
from harness.people import GROUPS, Campus
from harness.shell import administrator
from harness.waiting import wait_for


def test_a_member_of_a_group_runs_as_themselves_with_their_groups_home_and_variables(campus: Campus) -> None:
    ada = campus.login("ada")
    job = campus.job(ada("TOKEN=hunter2 sbatch --parsable --wait --wrap 'id -un; id -G; echo $HOME $TOKEN'"))
    uid, home = campus.database.uids["ada"], campus.database.home_of("ada")
    assert job.output == f"ada\n{uid} {GROUPS['physics']} {GROUPS['microscopy']}\n{home} hunter2\n"
    assert (job.namespace, job.status["user"], job.status["account"]) \
        == ("giveway-user-ada", "ada", "physics")
    assert "hunter2" not in str(campus.api.get(KIND, job.name, job.namespace))
    assert ada(f"giveway logs {job.status['jobId']}") == job.output
    assert ada("sacct -XnP -o User,Account,State,UID").endswith(f"ada|physics|COMPLETED|{uid}\n")


def test_srun_and_the_forecasts_work_on_a_login_node(campus: Campus) -> None:
    ada = campus.login("ada")
    assert ada("srun -n2 id -un") == "ada\nada\n"
    assert ada.run("srun sh -c 'exit 7'").returncode == 7
    assert "to start at" in ada.run("sbatch --test-only --wrap true").stderr
    assert "account physics" in ada("giveway estimate -", stdin="#!/bin/sh\ntrue\n")
    assert ada("squeue -h") == "" and "login-01" not in ada("sinfo -N; giveway nodes")


def test_logins_that_are_no_names_work_and_stay_apart(campus: Campus) -> None:
    names = ("j.smith", "J_Smith")
    jobs = [campus.sbatch(name, "--wait --wrap 'id -un'") for name in names]
    assert [job.output.strip() for job in jobs] == list(names) and jobs[0].namespace != jobs[1].namespace
    for name, job in zip(names, jobs):
        assert campus.login(name)("squeue --me -h -t all -o %u") == f"{name}\n"
        assert campus.login("bo")(f"squeue -u {name} -h -t all -o %i") == f"{job.status['jobId']}\n"
        assert "succeeded" in campus.login("bo")(f"giveway why {name}/{job.name}")


def test_a_user_in_several_accounts_chooses(campus: Campus) -> None:
    campus.api.create("Account", "zeiss", {"members": [{"user": "ada"}]})
    ada = campus.login("ada")
    wait_for(lambda: "zeiss" in ada("giveway usage"))
    show = "--wait --wrap 'echo $SLURM_JOB_ACCOUNT'"
    assert [campus.sbatch("ada", f"{choice} {show}").output for choice in ("", "-A zeiss")] == [
        "physics\n", "zeiss\n"]
    assert "yours are physics, zeiss" in ada.fails("sbatch -A biology --wrap true")
    assert sorted(ada("sshare -U -n -P -o Account,User").split()) == ["physics|ada", "zeiss|ada"]
    (ada.folder / "job.yaml").write_text(
        "{apiVersion: giveway.dev/v1, kind: PreemptibleJob, metadata: {name: j},"
        " spec: {command: [id], account: biology}}")
    assert "not in the account biology" in ada.fails("giveway submit job.yaml")


def test_someone_in_no_account_is_told_whom_to_ask_and_leaves_no_trace(campus: Campus) -> None:
    visitor = campus.login("visitor")
    for command in ("sbatch --wrap true", "srun true", "giveway usage"):
        assert "visitor is in no account; ask hpc-help@example.org to add visitor" in visitor.fails(command)
    assert campus.api.items("UnixUser") == campus.api.items(KIND) == []
    assert not campus.api.get("Namespace", "giveway-user-visitor")

    campus.database.groups_of["visitor"] = ["biology"]
    campus.database.save()
    wait_for(lambda: visitor.run("sbatch --wait --wrap true").returncode == 0)


@pytest.mark.parametrize("how", ["leaves the group", "leaves the site"])
def test_the_waiting_jobs_of_someone_who_has_left_do_not_start(campus: Campus, how: str) -> None:
    job = campus.sbatch("bo", "--hold --wrap true")
    campus.database.groups_of["bo"] = []
    if how == "leaves the site":
        del campus.database.uids["bo"]
    campus.database.save()
    administrator(campus).run("giveway check")  # it has everybody looked up now
    assert "ask hpc-help@example.org" in job.wait("Pending", reason="NoAccount")["message"]


def test_a_login_that_passes_to_another_person_brings_no_jobs_with_it(campus: Campus) -> None:
    job = campus.sbatch("bo", "--hold --wrap 'echo private'")
    campus.database.uids["bo"] += 100
    campus.database.save()
    newcomer = campus.login("bo")
    assert "had the uid" in newcomer.fails("sbatch --wrap true")
    assert "had the uid" in newcomer.fails(f"scontrol release {job.status['jobId']}")
    assert "private" not in newcomer("giveway queue -A -o json")


def test_a_listed_namespace_stays_its_users(campus: Campus) -> None:
    uid = campus.database.uids["ada"]
    campus.api.ensure_namespace("lovelace")
    campus.api.create("Account", "legacy", {"members": [{"namespace": "lovelace", "uid": uid, "gid": uid}]})
    ada = campus.login("ada")
    wait_for(lambda: "legacy" in ada("giveway usage"))
    earlier = campus.submit("applied", user="lovelace", hold=True).wait("Pending", reason="Held")
    assert ada("squeue --me -h -o %i") == f"{earlier['jobId']}\n"
    assert campus.sbatch("ada", "-A physics --wait --wrap true").namespace == "lovelace"


def test_a_slow_look_up_holds_up_nobody_else(campus: Campus) -> None:
    bo, ada = campus.login("bo"), campus.login("ada")
    brake = campus.database.folder / f"slow-{campus.database.uids['bo']}"
    brake.touch()
    try:
        with bo.background("sh -c 'while squeue -h; do [ -e stop ] && exit; done; exit 1'", "slow") as slow:
            wait_for(brake.read_text, "the look-up to hang")
            (bo.folder / "stop").touch()
            ada("sbatch --wait --wrap true")
            assert slow.poll() is None
            brake.unlink()
            assert slow.wait() == 0
    finally:
        brake.unlink(missing_ok=True)


def test_a_job_submits_lists_cancels_and_requeues_as_its_user(campus: Campus) -> None:
    ada = campus.login("ada")
    (ada.folder / "flow.sh").write_text("""#!/bin/bash -e
if [ -z "$SLURM_RESTART_COUNT" ]; then scontrol requeue $SLURM_JOB_ID; sleep 1000; fi
child=$(sbatch --parsable --wait -o child.out --wrap 'id -un')
held=$(sbatch --parsable --hold --wrap true)
srun -N2 squeue --me -h -t PD -o %u
scancel $held
echo $held
""")
    job = campus.sbatch("ada", "--export=NONE -N2 --wait flow.sh")
    *listed, held = job.output.split()
    assert listed == ["ada", "ada"] and job.status["attempt"] == 2
    assert (ada.folder / "child.out").read_text() == "ada\n"
    assert campus.job(held).wait("Cancelled")["message"] == "Cancelled by ada."


def test_a_job_of_a_namespace_that_shares_its_uid_submits_to_its_own(campus: Campus) -> None:
    campus.add_account("other")
    campus.start("neighbour", on="node-01")
    parent = campus.submit("parent", "KUBECONFIG=/nowhere sbatch --parsable --wrap true", user="other",
                           on="node-01")
    parent.wait("Succeeded")
    assert campus.job(parent.output).namespace == "other"


def test_a_change_shows_as_soon_as_its_command_returns(campus: Campus) -> None:
    lines = """for _ in 1 2 3; do id=$(sbatch --parsable -b now+1hour --wrap true)
               scontrol hold $id; squeue -h -j $id -o %r; scancel -t PD $id; squeue -h -j $id; done"""
    assert campus.login("ada")(lines) == "JobHeldUser\n" * 3


def test_a_manifests_name_can_be_used_again_once_its_job_is_deleted(campus: Campus) -> None:
    ada = campus.login("ada")
    (ada.folder / "mine.json").write_text(json.dumps(manifest(KIND, "mine",
                                                              {"command": ["giveway", "queue"]})))
    ada("giveway submit --wait mine.json")
    assert "giveway delete" in ada.fails("giveway submit mine.json")
    assert "mine" in campus.login("bo")("giveway history -n ada")
    ada("giveway delete mine && giveway submit --wait mine.json")

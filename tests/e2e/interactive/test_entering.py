"""Looking into a job that runs: srun --jobid, giveway attach, sattach and sstat, and who may."""

import hashlib
import http.client
import json
import re
import shutil
import struct
from contextlib import closing
from pathlib import Path

import pytest

from harness.cluster import public_folder, run
from harness.faults import paused, uid_of, wait_until_dead
from harness.images import MARKER, Image
from harness.job import KIND
from harness.nodes import extra_node, operator_flag, supervisor_of
from harness.peers import ask_at_port, connected, framed, question, tls_context
from harness.people import Campus
from harness.processes import is_alive, text_of
from harness.shell import Shell, administrator
from harness.terminal import CTRL_BRACKET, terminal
from harness.waiting import DEADLINE_SECONDS, wait_for
from visiting import (HOLD, PROMPT, batch_job, id_of, latest_job, pid_in, piped, read, remote_shell,
                      wait_for_text)

VISIT, WELCOME = 17, 18  # kinds of message


def test_a_visit_runs_in_the_jobs_cgroup_with_its_variables(campus: Campus, user: Shell) -> None:
    submitter = user.with_env(MODEL="fires", SHELL="/usr/sbin/nologin")
    job = batch_job(campus, submitter, "-N2", f"touch /dev/shm/mine; {HOLD}")
    number, pid = id_of(job), pid_in(user)
    assert user(f"giveway attach {number} -- cat /proc/self/cgroup") == text_of(Path(f"/proc/{pid}/cgroup"))
    look = "sh -c 'echo $SLURM_JOB_ID $SLURMD_NODENAME $MODEL $(id -u) $PWD $(ls /dev/shm)'"
    uid = user.folder.stat().st_uid
    assert user(f"giveway attach {number} -- {look}") == f"{number} node-01 fires {uid} {user.folder} mine\n"
    assert user(f"giveway attach {job.name} --node node-02 -- printenv SLURMD_NODENAME") == "node-02\n"
    assert user(f"giveway attach {number}", stdin="echo $((6 * 7))\n") == "42\n"
    user.fails(f"giveway attach {number} -- sh -c 'exit 5'", 5)
    assert "node-09" in user.fails(f"giveway attach {number} --node node-09 -- true")
    seen = user(f"MINE=x srun --jobid={number} --overlap sh -c 'echo $SLURMD_NODENAME $MINE $(cat)'", "y")
    assert sorted(seen.splitlines()) == ["node-01 x y", "node-02 x y"]
    assert job.status["phase"] == "Running" and is_alive(pid) and job.output == ""


def test_a_visit_is_confined_too_once_a_look_up_has_started_a_thread(campus: Campus, laptop: Shell) -> None:
    by_name = ["bash", "-c", 'exec "${@/--operator=127.0.0.1/--operator=localhost}"', "-"]
    with extra_node(campus, "named", prefix=by_name):
        job = batch_job(campus, laptop, "-w named")
        pid = pid_in(laptop)
        cgroups = laptop(f"giveway attach {id_of(job)} -- cat /proc/self/cgroup")
        assert cgroups == text_of(Path(f"/proc/{pid}/cgroup"))
        assert len(list(Path(f"/proc/{supervisor_of(pid)}/task").iterdir())) > 1


def test_attach_gives_a_shell_that_ends_with_the_job_and_never_ends_it(campus: Campus, ada: Shell) -> None:
    job = batch_job(campus, ada, script="echo $$ > pid; until [ -e release ]; do sleep 0.1; done")
    with terminal(ada, f"giveway attach {id_of(job)}") as shell:
        wait_for(lambda: shell.is_raw)
        pid = int(shell.ask("echo $$"))
        shell.process.terminate()
        assert shell.exit_code() == 143 and shell.is_as_it_was
    wait_until_dead(pid)
    with terminal(ada, f"giveway attach {id_of(job)}") as shell:
        wait_for(lambda: shell.is_raw)
        assert shell.ask("stty size") == "24 80"
        (ada.folder / "release").touch()
        shell.expect("is ending")
        assert shell.exit_code() != 0 and shell.is_as_it_was
    job.wait("Succeeded")


def test_visits_and_interactive_jobs_run_in_the_image(campus: Campus, ada: Shell) -> None:
    if not shutil.which("apptainer", path=campus.cluster.env["PATH"]):
        pytest.skip("needs apptainer, which scripts/test installs where micromamba is on PATH")
    with public_folder() as folder:
        image = Image(folder).sandbox
        campus.add_tier("patient", priority=1, gracePeriod="100s")  # which no shell may use up
        campus.settle()
        number = id_of(batch_job(campus, ada, f"--image={image} --qos=patient"))
        assert ada(f"giveway attach {number} -- ls {MARKER}") == f"{MARKER}\n"
        assert ada(f"srun --jobid={number} --overlap ls {MARKER}") == f"{MARKER}\n"
        for line in (f"giveway attach {number}", f"srun --image={image} --pty sh"):
            with terminal(ada, line) as shell:
                shell.expect("Apptainer> ")
                assert shell.ask(f"echo $(ls {MARKER}) $(stty size)") == f"{MARKER} 24 80"
                shell.type("exit\r")
                assert shell.exit_code() == 0
        with terminal(ada, f"giveway attach {number}") as shell:
            shell.expect("Apptainer> ")
            ada(f"scancel {number}")
            assert shell.exit_code() != 0
        campus.job(str(number)).wait("Cancelled")


def test_one_job_starts_a_step_in_another(campus: Campus, user: Shell) -> None:
    host = id_of(batch_job(campus, user, "-w node-01"))
    look = f"srun --jobid={host} --overlap printenv SLURM_JOB_ID SLURMD_NODENAME"
    user(f"sbatch --wait -w node-02 -n3 -o out --wrap '{look}'")
    assert read(user, "out") == f"{host}\nnode-01\n"


def test_each_task_of_an_array_is_entered_by_its_own_id(campus: Campus, ada: Shell) -> None:
    number = ada("sbatch --parsable -a 2-4%2 --wrap 'echo $$ > pid$SLURM_ARRAY_TASK_ID; sleep 600'").strip()
    for index in (2, 3):
        pid_in(ada, f"pid{index}")
        for way in (f"giveway attach {number}_{index} --", f"srun --jobid={number}_{index} --overlap"):
            assert ada(f"{way} printenv SLURM_ARRAY_TASK_ID") == f"{index}\n"
    assert ada(f"sstat -nP -j {number}_3 -o JobID") == f"{number}_3.batch\n"
    assert "not" in ada.fails(f"giveway attach {number}_4 -- true")
    assert ada.fails(f"giveway attach {number}_9 -- true")


def test_a_job_that_does_not_run_cannot_be_entered(campus: Campus, ada: Shell) -> None:
    held = ada("sbatch --parsable --hold --wrap true").strip()
    ended = ada("sbatch --parsable --wait --wrap true").strip()
    for line in ("srun --jobid={} true", "giveway attach {}", "sattach {}.0", "sstat -j {}",
                 "giveway port-forward {} 0:80"):
        assert "has not started" in ada.fails(line.format(held))
        assert "has ended" in ada.fails(line.format(ended))
        assert "999999" in ada.fails(line.format(999999))


def test_sattach_joins_a_step_and_leaves_it_running(campus: Campus, user: Shell) -> None:
    step = "srun sh -c 'echo before; echo $$ > pid; exec sed -u \"s/^/got /; /end/q\"'"
    job = batch_job(campus, user, script=f"mkfifo never; {step} <> never")
    job.wait_for_output("before")
    assert "no step 7" in user.fails(f"sattach {id_of(job)}.7")
    with piped(user, f"sattach -l {id_of(job)}.0 > seen") as sattach:
        sattach.stdin.write(b"one\n")
        sattach.stdin.close()
        wait_for_text(user, "seen", "^0: before\n0: got one\n$")
        sattach.terminate()
        assert sattach.wait(DEADLINE_SECONDS) == 143
    assert user(f"sattach {id_of(job)}.0", stdin="end\n") == "before\ngot one\ngot end\n"
    job.wait("Succeeded")
    assert job.output == "before\ngot one\ngot end\n"


def test_an_sattach_that_stalls_does_not_hold_up_the_step_or_the_job(campus: Campus, ada: Shell) -> None:
    step = "srun sh -c 'echo ready; echo $$ > pid; until [ -e go ]; do sleep 0.1; done; head -c60M /dev/zero'"
    job = batch_job(campus, ada, script=f"{step} | wc -c")
    with ada.background(f"sattach {id_of(job)}.0", "seen") as sattach:
        wait_for_text(ada, "seen", "ready")
        with paused(sattach.pid):
            (ada.folder / "go").touch()
            job.wait("Succeeded")
    assert int(job.output) == (60 << 20) + len("ready\n")


def test_sattach_takes_up_a_shell_whose_srun_was_killed(campus: Campus, user: Shell) -> None:
    with remote_shell(user) as shell:
        shell.type("kept=42\r")
        assert shell.ask("echo $kept") == "42"
    job = latest_job(campus)
    for keys, code in ((CTRL_BRACKET, 0), ("exit 4\r", 4)):
        with terminal(user, f"sattach {id_of(job)}.0") as shell:
            shell.resize(40 + code, 90)
            shell.expect(PROMPT)
            wait_for(lambda: shell.is_raw)
            wait_for(lambda: shell.ask("echo $kept $(stty size)") == f"42 {40 + code} 90")
            shell.type(keys)
            assert shell.exit_code() == code and shell.is_as_it_was
    job.wait("Failed", exitCode=4)


def test_a_shell_that_was_taken_up_is_not_slowed_by_its_dead_srun(campus: Campus, ada: Shell) -> None:
    with remote_shell(ada):
        job = latest_job(campus)
    with terminal(ada, f"sattach {id_of(job)}.0") as shell:
        shell.expect(PROMPT)
        wait_for(lambda: shell.is_raw)
        shell.type("head -c 8M /dev/zero; touch done\r")
        wait_for(lambda: shell.screen and (ada.folder / "done").exists(), "the output to pass")


def test_sstat_measures_the_tasks_of_every_node(campus: Campus, user: Shell) -> None:
    (user.folder / "task.py").write_text(
        "import os, signal, time\n"
        "rank = int(os.environ['SLURM_PROCID'])\n"
        "held = b'x' * (rank * 100 << 20)\n"
        "while rank == 0 and time.process_time() < 1.1: pass\n"
        "print(os.getpid(), file=open(f'pid{rank}', 'w'), flush=True)\n"
        "signal.pause()\n")
    number = id_of(batch_job(campus, user, "-N2", "echo $$ > pid; srun /usr/bin/python3 task.py"))
    pids = [pid_in(user, f"pid{rank}") for rank in range(2)]
    fields = "JobID,NTasks,Nodelist,MaxRSSNode,MaxRSSTask,MinCPUNode,Pids,MaxRSS,AveRSS"
    *facts, processes, most, mean = user(f"sstat -nP -j {number} -o {fields}").strip().split("|")
    assert facts == [f"{number}.0", "2", "node-[01-02]", "node-02", "1", "node-02"]
    assert sorted(map(int, processes.split(","))) == sorted(pids)
    assert 100 < int(most.removesuffix("K")) / 1024 < 130 and 50 < int(mean.removesuffix("K")) / 1024 < 80
    assert user(f"sstat -anP -j {number} -o JobID").split() == [f"{number}.batch", f"{number}.0"]
    assert "no steps running" in user.fails(f"sstat -j {number}.5")


def test_only_the_owner_gets_in(campus: Campus, ada: Shell, laptop: Shell) -> None:
    with ada.background(f"srun sh -c '{HOLD}'", "said"):
        pid_in(ada)
        number = id_of(latest_job(campus))
        others = {name: campus.login(name) for name in ("j.smith", "bo", "chief", "root")}
        for name, other in {**others, "traveller": laptop, "administrator": administrator(campus)}.items():
            other = other.with_env(GIVEWAY_JOB_KEY="a guess")
            for line in (f"SLURM_JOB_ID={number} srun --overlap true", f"giveway attach {number} -- true",
                         f"sattach {number}.0", f"sstat -j {number}", f"giveway port-forward {number} 0:80"):
                assert re.search("owner|not yours", other.fails(line)), (name, line)
        ada(f"giveway attach {number} -- true")


def test_the_operator_and_the_supervisor_each_want_a_ticket_which_works_once(campus: Campus) -> None:
    digest = hashlib.sha256(b"right").hexdigest()
    spec = {"interactive": {"keyDigest": digest}, "requeue": False, "nodes": 2}
    campus.api.create(KIND, "held", {**spec, "workingDir": str(campus.folder)}, "default")
    job = latest_job(campus)
    job.wait("Running")
    cluster = campus.cluster

    def ask(key: str) -> tuple[int, str]:
        return ask_at_port(cluster, question("EnterJob", job="default/held", uid=uid_of(job), key=key))

    def new_ticket() -> str:
        text = wait_for(lambda: (answer := ask("right"))[0] == 200 and answer[1])
        return str(json.loads(text)["entrance"]["ticket"])

    def tunnel(headers: dict[str, str]) -> int:
        address = operator_flag(cluster, "--logs-listen")
        with closing(http.client.HTTPSConnection(address, context=tls_context(cluster), timeout=60)) as port:
            port.request("GET", "/tunnel", headers={"Connection": "Upgrade", "Upgrade": "giveway", **headers})
            return port.getresponse().status

    def is_welcome(ticket: str) -> bool:
        holds = struct.pack("!IIIq", 1, 0, 0, 0)
        greeting = framed(ticket.encode()) + framed(b"tester") + holds
        with connected(cluster, port=port) as supervisor:
            supervisor.write(framed(struct.pack("!I", VISIT) + framed(greeting)))
            return supervisor.read()[:4] == struct.pack("!I", WELCOME)

    assert [ask(key)[0] for key in ("", "wrong", digest)] == 3 * [403]
    ticket = new_ticket()
    assert [tunnel({}), *(tunnel({"Giveway-Ticket": each}) for each in (32 * "a", ticket, ticket))] == [
        404, 404, 101, 404]
    pid = int(administrator(campus)("giveway attach held -- sh -c 'echo $PPID'"))
    [port] = map(int, re.findall(rf":(\d+) .*pid={pid},", run("ss", "-Hltnp")))
    ticket = new_ticket()
    assert [is_welcome(each) for each in ("", 32 * "a", ticket, ticket)] == [False, False, True, False]


def test_another_user_cannot_reach_the_mpi_port_of_a_step(campus: Campus, ada: Shell) -> None:
    job = batch_job(campus, ada, script=f"srun sh -c 'echo $PMIX_SERVER_URI4 > uri; {HOLD}'")
    port = read(ada, "uri").strip().rpartition(":")[2]
    call = f"bash -c 'exec 3<>/dev/tcp/127.0.0.1/{port}; cat <&3'"
    group = text_of(Path(f"/proc/{pid_in(ada)}/cgroup"))

    def has_server() -> bool:
        return any(text_of(process / "comm") == "giveway-pmi\n" and text_of(process / "cgroup") == group
                   for process in Path("/proc").glob("[0-9]*"))

    campus.login("j.smith")(call)  # which ends only if it is hung up on
    assert not has_server()
    with ada.background(call, "called"):
        wait_for(has_server)
        campus.login("j.smith")(call)
    assert is_alive(pid_in(ada)) and job.status["phase"] == "Running"

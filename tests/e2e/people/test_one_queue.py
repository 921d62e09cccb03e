"""One true queue, with nobody's secrets."""

import re
from typing import Iterator

import pytest

from harness.job import KIND
from harness.peers import ask_at_port, question
from harness.people import Campus, campus_cluster
from harness.shell import Shell, administrator
from harness.waiting import wait_for


def onlooker(campus: Campus, way: str) -> Shell:
    if way == "socket":
        return campus.login("bo")
    campus.sbatch("bo", "--wait --wrap true")
    return campus.with_kubeconfig(campus.namespace_of("bo"))


def fill(campus: Campus) -> str:
    """Returns the id of a job of bo's that waits behind one of j.smith's, which waits behind ada's."""
    campus.sbatch("ada", "-J galaxies -N2 -c32 -t 60 --wrap 'sleep 1000'").wait("Running")
    campus.sbatch("j.smith", "-J nebulae -N2 -c32 -t 30 --wrap true").wait("Pending", reason="Resources")
    own = campus.sbatch("bo", "-J cells -q scavenger --wrap true")
    wait_for(lambda: own.status.get("forecast"))
    return str(own.status["jobId"])


@pytest.mark.parametrize("way", ["socket", "kubeconfig"])
def test_every_listing_counts_everybody(campus: Campus, way: str) -> None:
    bo, own = onlooker(campus, way), fill(campus)
    assert bo("squeue -h -S i -o '%u %a %j %t'").splitlines() == [
        "ada physics galaxies R", "j.smith physics nebulae PD", "bo biology cells PD"]
    assert bo("squeue -h --me -o %i") == f"{own}\n"
    assert bo("sinfo -h -o '%D %t'") == "2 alloc\n" and "64 of 64 CPUs in use" in bo("giveway nodes")
    assert bo("sprio -h -o %u").split() == ["j.smith", "bo"]
    assert {"physics|ada", "physics|j.smith", "biology|bo"} \
        <= set(bo("sshare -a -n -P -o Account,User").split())
    assert [line.split()[0] for line in bo("giveway queue -A").splitlines()] \
        == ["USER", "ada", "j.smith", "bo"]
    assert [row.split()[3] for row in bo("giveway usage -A").splitlines() if "physics" in row] == ["64"]
    said = bo(f"giveway why {own}")
    assert "(galaxies) of ada" in said and "cannot be checked" not in said


@pytest.mark.parametrize("way", ["socket", "kubeconfig"])
def test_a_failure_that_names_a_path_is_shown_only_to_the_owner(campus: Campus, way: str) -> None:
    bo = onlooker(campus, way)
    job = campus.sbatch("ada", "-D /nowhere/secret-plans --wrap true")
    number = job.wait("Failed", reason="LaunchFailed")["jobId"]
    everything = f"giveway why {number}; giveway history -A -o json; giveway nodes -o json; scontrol show job"
    assert "secret-plans" in campus.login("ada")(everything)
    assert "LaunchFailed" in bo(everything) and "secret-plans" not in bo(everything)


def test_a_column_is_the_same_with_private_ones_beside_it_as_without(campus: Campus) -> None:
    fill(campus)
    campus.sbatch("ada", "--hold --array=1-9%2 --nice=5 --mem=1G -t 7 -D /tmp --comment=why --wrap true")
    ada = campus.login("ada")
    named = re.findall(r"[\w-]+", ada.fails("squeue -O none").partition("there are")[2])
    private = ["command", "workdir", "stdout", "stderr", "stdin", "comment"]
    changing = ["timeused", "timeleft", "starttime", "endtime"]
    public = [name for name in named if name not in private + changing]
    assert len(public) > 40

    def cells(names: list[str]) -> list[list[str]]:
        lines = ada(f"squeue --me -h -S i -O '{','.join(name + ':0|' for name in names)}'").splitlines()
        return [line.split("|")[:-1] for line in lines]

    whole = cells(public + private)
    assert len(whole) == 2 and cells(public) == [row[:len(public)] for row in whole]
    for position, name in enumerate(private):
        assert cells([name]) == [[row[len(public) + position]] for row in whole]
    assert whole[1][-1] == "why" and ada("squeue --me -h -S -k -o %t").split() == ["PD", "R"]


@pytest.mark.parametrize("way", ["socket", "kubeconfig"])
def test_the_queue_can_be_watched(campus: Campus, way: str) -> None:
    bo = onlooker(campus, way)
    job = campus.sbatch("ada", "-J galaxies --hold --wrap true")
    with bo.background("giveway queue -A --watch", "watched"):
        wait_for(lambda: "galaxies" in (bo.folder / "watched").read_text())
        job.patch(cancel=True)
        wait_for(lambda: "Cancelled" in (bo.folder / "watched").read_text())


@pytest.mark.slow
def test_a_queue_of_many_pages_is_listed_whole(campus: Campus) -> None:
    for number in range(1100):
        campus.api.create(KIND, f"job-{number}", {"command": ["true"], "hold": True}, "default")
    wait_for(lambda: len(set(campus.login("bo")("squeue -h -o %j").split())) == 1100)
    assert len(campus.login("bo")("squeue -h").splitlines()) == 1100
    ids = [int(line) for line in campus.login("bo")("squeue -h -S -i -o %i").split()]
    assert ids == sorted(set(ids), reverse=True) and len(ids) == 1100


@pytest.mark.slow
def test_jobs_with_long_lists_of_indices_do_not_break_the_listing(campus: Campus) -> None:
    indices = ",".join(map(str, range(100_000, 118_000, 2)))
    spec = {"command": ["true"], "hold": True, "array": {"indices": indices + ",1"}}
    for number in range(140):
        campus.api.create(KIND, f"job-{number}", spec, "default")
        grown = {"cancelled": indices, "held": indices, "suspended": indices}
        campus.api.patch(KIND, f"job-{number}", {"spec": {"array": grown}}, "default")
    wait_for(lambda: len(campus.login("bo")("giveway queue -A").splitlines()) == 141)


def test_the_port_shows_nothing_without_the_token_and_changes_nothing_with_it(campus: Campus) -> None:
    job = campus.sbatch("ada", "--hold --wrap 'echo private'")
    assert ask_at_port(campus.cluster, question("ListJobs"), token="guess")[0] == 403
    as_ada = f'{{"namespace": "{job.namespace}", '
    code, text = ask_at_port(campus.cluster, as_ada + question("ListJobs", whole=True)[1:])
    assert code == 200 and job.name in text and "private" not in text and job.status["logToken"] not in text
    uid = campus.api.get(KIND, job.name, job.namespace)["metadata"]["uid"]
    for call in (question("ChangeJob", uid=uid, change={"cancel": True}), question("RemoveJob", uid=uid)):
        assert ask_at_port(campus.cluster, as_ada + call[1:])[0] == 403
    assert "older than the operator" in ask_at_port(campus.cluster, '{"type": "ListJobs", "body": {}}')[1]


def test_with_a_kubeconfig_the_own_jobs_are_listed_while_the_operator_is_away(campus: Campus) -> None:
    bo, own = onlooker(campus, "kubeconfig"), fill(campus)
    campus.cluster.stop("operator")
    result = bo.run("squeue -h -o %i")
    assert result.stdout == f"{own}\n" and "others' jobs are left out" in result.stderr
    assert administrator(campus)("sinfo -h -o %t") == "alloc\n"


@pytest.fixture(scope="module")
def discreet(grounds: object) -> Iterator[Campus]:
    with campus_cluster("--nodes", "2", "--operator-flag", "--hide-users") as started:
        yield Campus(*started)


def test_a_site_can_hide_names(discreet: Campus) -> None:
    shells = [onlooker(discreet, way) for way in ("socket", "kubeconfig")]
    victim = discreet.sbatch("bo", "-q stateful -N2 -c32 --mem=1G --wrap 'sleep 1000'")
    victim.wait("Running")
    own = fill(discreet)
    victim.wait_for_event("Preempted")
    for bo in shells:
        assert bo("squeue -h -S i -o '%u %t'").splitlines() == ["bo S", "(hidden) R", "(hidden) PD", "bo PD"]
        assert bo("squeue -h -u ada; giveway queue -n giveway-user-ada; sinfo -h -o %t") == "alloc\n"
        shown = bo(f"giveway queue -A -o json; giveway why {own}; giveway why {victim.status['jobId']};"
                   "scontrol show job; sacct -a; sprio -l; sshare -a -U")
        shown += shells[1]("kubectl get pjob -o json")
        shown += discreet.cluster.kubectl("get", "events", "--namespace", victim.namespace)
        uid = discreet.database.uids["ada"]
        names = re.compile(rf"\b(ada|smith|galaxies|nebulae|physics|{uid})\b")
        # A short name can turn up by chance in what is encrypted.
        plain = [line for line in shown.splitlines() if '"sealedEnv":' not in line]
        assert list(filter(names.search, plain)) == []
        assert "it goes on" in shown
    assert discreet.login("chief")("squeue -h -S i -o %u").split() \
        == ["(hidden)", "ada", "j.smith", "(hidden)"]

"""Files as people save them, and files that nobody could have meant."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest

from harness.api import manifest
from harness.cluster import BUILD, PROGRAMS, Cluster, run
from harness.shell import administrator
from harness.site import Site

HEAD = "apiVersion: giveway.dev/v1\nkind: PreemptibleJob\nmetadata: {name: a}\n"
SCRIPT = "#!/bin/sh\n#SBATCH -J café\necho one\necho two\n"
AS_KUBECTL_READS = {
    "numbers.yaml": HEAD + "spec: {command: [a], nodes: 0o10, maxNodes: 0x1_0, tasksPerNode: 010, "
                           "resources: {cpus: 0b101, gpus: 1e1, memory: 1_000}}",
    "escapes.yaml": HEAD + r'spec: {command: ["\_", "à\_\N", "\x41\u00e9\U0001F525\L\e", '
                           '!!str 12, !!binary aGk=]}',
    "merges.yaml": HEAD + "spec:\n  command: [a]\n  nodes: 1\n"
                          "  <<: [{nodes: 2, tier: b}, {tier: c, hold: on}]\n"
                          "  exclusive: Yes\n  nodeSelector: {on: a, 010: b, 1.5: c}\n",
    "blocks.yaml": HEAD + "spec:\n  script: |+\n    a\n      b\n\n  displayName: >-\n    c\n    d\n",
    "surrogates.json": json.dumps(manifest("PreemptibleJob", "a", {"command": ["🔥"], "nodes": 2.0}),
                                  indent="\t"),
    "bare-cr.yaml": (HEAD + "spec:\n  script: |\n    a\n    b\n").replace("\n", "\r"),
    "windows.yaml": "\ufeff" + (HEAD + "spec:\n  script: |\n    a\n    b\n").replace("\n", "\r\n"),
    "generated.yaml": HEAD.replace("name: a", "generateName: a-, finalizers: [example.test/keep]")
    + "spec: {command: [a]}",
}
LIST = "[" + "1," * 100_000 + "1]"
BOMBS = {
    "long-key": ("? " + "k" * 100_000 + "\n: " + LIST, "limit of 32768 bytes"),
    "brackets": ("[" * 10_000_000, "limit is 64 levels"),
    "brackets-in-yaml": ("a: " + "[" * 10_000_000, "limit of 1Mi"),
    "flat-list": ("a: [" + "b," * 5_000_000 + "]", "limit of 3000000 values"),
    "flat-list-that-may-be-a-key": ("- [" + "b," * 5_000_000 + "]", "limit of 1Mi"),
    "nested-anchors": ("a0: &a0 x\n" + "".join(f"a{n}: &a{n} {'[' * 60}*a{n - 1}{']' * 60}\n"
                                               for n in range(1, 500)),
                       "limit is 64 levels"),
    "laughs": ("a0: &a0 []\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 20)),
               "limit of 3000000 values"),
    "long-laughs": ("a: &a " + "x" * 100_000 + "\nb: [" + "*a," * 1000 + "]", "limit of 16Mi"),
    "many-values": ("[" + "{}," * 4_000_000 + "{}]", "limit of 3000000 values"),
}


def refusal_within_a_gigabyte(*command: object) -> str:
    limited = ["sh", "-c", 'ulimit -v 1048576; exec "$@"', "-", *map(str, command)]
    result = subprocess.run(limited, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=90)
    assert result.returncode == 1 and len(result.stderr) < 2000, result.stderr[:2000]
    return result.stderr


def dry_run(file: Path) -> dict:
    return dict(json.loads(run(PROGRAMS / "giveway", "submit", "--dry-run", "-o", "json", file)))


@pytest.mark.parametrize("name", AS_KUBECTL_READS)
def test_a_manifest_is_read_as_kubectl_reads_it(control_plane: Cluster, tmp_path: Path, name: str) -> None:
    def as_stored(file: Path) -> tuple[dict, dict]:
        stored = json.loads(control_plane.kubectl("create", "--dry-run=server", "--validate=false", "-ojson",
                                                  "-f", file))
        return stored["spec"], {key: stored["metadata"].get(key) for key in ("generateName", "finalizers")}

    (tmp_path / name).write_bytes(AS_KUBECTL_READS[name].encode())
    ours = dry_run(tmp_path / name)
    if "memory" in ours["spec"]["resources"]:
        assert ours["spec"]["resources"]["memory"] == "1k"
        ours["spec"]["resources"]["memory"] = 1000
    (tmp_path / "ours.json").write_text(json.dumps(ours))
    (spec, metadata), (expected,
                       expected_metadata) = as_stored(tmp_path / "ours.json"), as_stored(tmp_path / name)
    assert (spec, metadata) == ({"resources": {"gpus": 0}, **expected}, expected_metadata)


def test_generate_name_makes_a_job_each_time(site: Site) -> None:
    (site.folder / "job.yaml").write_text(HEAD.replace("name: a",
                                                       "generateName: sweep.a-") + "spec: {command: [id]}")
    administrator(site)("giveway submit job.yaml && giveway submit job.yaml")
    names = [item["metadata"]["name"] for item in site.api.items("PreemptibleJob")]
    assert [name[:-5] for name in names] == ["sweep.a-"] * 2


@pytest.mark.parametrize("saved", [SCRIPT.replace("\n", "\r"), "\ufeff" + SCRIPT.replace("\n", "\r\n")])
def test_a_script_is_the_same_however_it_was_saved(tmp_path: Path, saved: str) -> None:
    (tmp_path / "job.sh").write_bytes(saved.encode())
    spec = dry_run(tmp_path / "job.sh")["spec"]
    assert (spec["script"], spec["displayName"]) == (SCRIPT, "café")


@pytest.mark.parametrize("saved", [gzip.compress(SCRIPT.encode()), SCRIPT.encode("utf-16")],
                         ids=["gzip", "utf-16"])
def test_a_script_that_is_no_plain_text_is_refused(tmp_path: Path, saved: bytes) -> None:
    (tmp_path / "job.sh").write_bytes(saved)
    assert "save it as plain UTF-8" in run(BUILD / "slurm/bin/sbatch", tmp_path / "job.sh", fails=True)


@pytest.mark.needs_plain_build
@pytest.mark.parametrize("name", BOMBS)
def test_yaml_past_a_limit_is_refused_by_every_reader(tmp_path: Path, name: str) -> None:
    text, limit = BOMBS[name]
    (tmp_path / "bomb.yaml").write_text(text)
    for command in (["submit", "--dry-run"], ["simulate", "-f"], ["queue", "--kubeconfig"]):
        assert limit in refusal_within_a_gigabyte(PROGRAMS / "giveway", *command, tmp_path / "bomb.yaml")


@pytest.mark.needs_plain_build
def test_endless_input_is_refused(tmp_path: Path) -> None:
    sbatch, giveway = BUILD / "slurm/bin/sbatch", PROGRAMS / "giveway"
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b"\n" * (1 << 20)) * 2000)
    (tmp_path / "long.sh").write_text("#!/bin/sh\n" + "#" * 200_000)
    for limit, *command in [("limit of 16Mi", sbatch, "/dev/zero"),
                            ("limit of 200000 characters", sbatch, tmp_path / "long.sh"),
                            ("over 100000 nodes", sbatch, "-w", "n[1-999999999][,]", "--wrap", "true"),
                            ("limit of 16Mi", giveway, "queue", "--kubeconfig", "/dev/zero"),
                            ("limit of 64Mi", giveway, "simulate", "-f", "/dev/zero"),
                            ("limit of 256Mi", giveway, "simulate", "--nodes", 1, "--swf",
                             tmp_path / "bomb.gz")]:
        assert limit in refusal_within_a_gigabyte(*command)


def test_the_longest_script_goes_in_by_every_way_that_the_manual_names(site: Site) -> None:
    script = ("#!/bin/sh\n" + "# é < >\n" * 25_000)[:199_991] + "\necho ran"
    assert len(script) == 200_000
    (site.folder / "long.sh").write_text(script)
    for name in ("created", "applied", "submitted", "too-long"):
        (site.folder / f"{name}.json").write_text(json.dumps(manifest("PreemptibleJob", name,
                                                                      {"script": script})))
    sh = administrator(site)
    sh("kubectl create -f created.json && kubectl apply --server-side -f applied.json")
    sh("giveway submit submitted.json && sbatch --wait -o out long.sh")
    assert site.read("out") == "ran\n" and len(site.api.items("PreemptibleJob")) == 4
    assert "262144 bytes" in sh.fails("kubectl apply -f too-long.json")

"""Real Unix users, who exist only in a mount namespace with a user database of its own."""

import json
import os
import shlex
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

import yaml

from harness.chart import render
from harness.cluster import BUILD, SANITIZER_SETTINGS, Cluster, local_cluster, public_folder, run
from harness.job import KIND, Job
from harness.processes import running
from harness.shell import Shell
from harness.site import Site
from harness.waiting import wait_for

FIRST_UID = 52001
GROUPS = {"physics": 53001, "biology": 53002, "microscopy": 53003}
USERS = {"ada": ["physics", "microscopy"], "j.smith": ["physics"], "J_Smith": ["physics"], "bo": ["biology"],
         "chief": [], "visitor": []}


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.groups_of: dict[str, list[str]] = {}
        self.uids: dict[str, int] = {}
        self.reset()

    def reset(self) -> None:
        self.groups_of = dict(USERS)
        self.uids = {name: FIRST_UID + position for position, name in enumerate(USERS)}
        self.save()

    def home_of(self, name: str) -> Path:
        return self.folder / f"home-{self.uids[name]}"

    def save(self) -> None:
        """In place, because the files are mounted."""
        users, groups = Path("/etc/passwd").read_text(), Path("/etc/group").read_text()
        for name, uid in self.uids.items():
            users += f"{name}:x:{uid}:{uid}::{self.home_of(name)}:/bin/bash\n"
            groups += f"{name}:x:{uid}:\n"
            self.home_of(name).mkdir(mode=0o700, exist_ok=True)
            os.chown(self.home_of(name), uid, uid)
        for group, gid in GROUPS.items():
            members = [name for name, own in self.groups_of.items() if group in own]
            groups += f"{group}:x:{gid}:{','.join(members)}\n"
        for name, text in (("passwd", users), ("group", groups)):
            (self.folder / name).touch(0o644)
            with (self.folder / name).open("r+") as file:
                file.write(text)
                file.truncate()


@contextmanager
def campus_cluster(*options: str) -> Iterator[tuple[Cluster, Database]]:
    with public_folder() as folder:
        database = Database(folder)
        (folder / "nsswitch.conf").write_text("passwd: slow files\ngroup: files\nhosts: files\n")
        mounts = 'for f in passwd group nsswitch.conf; do mount --bind "$0/$f" /etc/$f; done; touch "$0/up"'
        command = ["unshare", "--mount", "sh", "-ec", f"{mounts}; exec sleep infinity", str(folder)]
        with running(command, folder / "holder.log") as holder:
            wait_for((folder / "up").exists, "the mount namespace")
            prefix = ["nsenter", f"--target={holder.pid}", "--mount", "--wd=.", "env",
                      f"LD_LIBRARY_PATH={BUILD}/tests/lib", f"GIVEWAY_TEST_SLOW={folder}/slow"]
            with local_cluster("--login", *options, prefix=prefix) as cluster:
                yield cluster, database


class Campus(Site):
    """The accounts physics, whose coordinator is chief, and biology. visitor is in neither."""

    def __init__(self, cluster: Cluster, database: Database) -> None:
        super().__init__(cluster)
        self.database = database
        self.api.create("Account", "biology", {"members": [{"group": "biology"}]})
        self.api.create("Account", "physics", {"members": [{"group": "physics"}], "coordinators": ["chief"]})
        wait_for(lambda: self.login("ada").run("giveway usage").returncode == 0, "the accounts")

    def as_user(self, name: str) -> Sequence[str]:
        uid = self.database.uids.get(name, 0)
        return [*self.cluster.prefix[:4], "setpriv", f"--reuid={uid}", f"--regid={uid}", "--init-groups"]

    def login(self, name: str) -> Shell:
        """With nothing but `. login-env`."""
        home = self.folder if name == "root" else self.database.home_of(name)
        env = {"PATH": "/usr/bin:/bin", "HOME": str(home), "USER": name, **SANITIZER_SETTINGS}
        source = f". {shlex.quote(str(self.cluster.directory))}/login-env && env -0"
        variables = run(*self.as_user(name), "sh", "-c", source, env=env).split("\0")[:-1]
        return Shell(home, dict(variable.split("=", 1) for variable in variables), self.as_user(name))

    def namespace_of(self, name: str) -> str:
        [found] = [user["metadata"]["name"] for user in self.api.items("UnixUser")
                   if user["spec"]["login"] == name]
        return str(found)

    def with_kubeconfig(self, namespace: str) -> Shell:
        """Someone who has the chart's roles for users, in that namespace."""
        self.api.ensure_namespace(namespace)
        chart = render()
        binding = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
                   "metadata": {"name": "user", "namespace": namespace},
                   "roleRef": {"kind": "ClusterRole", "name": "giveway-user"},
                   "subjects": [{"kind": "User", "name": f"person-of-{namespace}"}]}
        roles = ("ClusterRole/giveway-user", "ClusterRole/giveway-reader",
                 "ClusterRoleBinding/giveway-reader")
        self._apply([*map(chart.__getitem__, roles), binding])
        secrets, stem = self.cluster.directory / "secrets", self.folder / namespace
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
            "-subj", f"/CN=person-of-{namespace}"[:68], "-keyout", f"{stem}.key", "-out", f"{stem}.crt",
            "-CA", secrets / "kubernetes-ca.crt", "-CAkey", secrets / "kubernetes-ca.key")
        kubeconfig = yaml.safe_load(Path(self.cluster.env["KUBECONFIG"]).read_text())
        kubeconfig["users"][0]["user"] = {"client-certificate": f"{stem}.crt", "client-key": f"{stem}.key"}
        kubeconfig["contexts"][0]["context"]["namespace"] = namespace
        stem.write_text(json.dumps(kubeconfig))
        shell = Shell(self.folder, {**self.cluster.env, "KUBECONFIG": str(stem)})
        wait_for(lambda: shell.run("kubectl get pjob,jobtiers").returncode == 0, "the rights to take effect")
        return shell

    def job(self, job_id: str) -> Job:
        [found] = [job for job in self.api.items(KIND) if job.get("status", {}).get("jobId") == int(job_id)]
        folder = Path(found["spec"]["workingDir"])
        return Job(self.api, found["metadata"]["name"], found["metadata"]["namespace"], folder)

    def sbatch(self, name: str, options: str) -> Job:
        return self.job(self.login(name)(f"sbatch --parsable {options}"))

    def clean_up(self, keeping: tuple[str, ...] = ()) -> None:
        super().clean_up(keeping)
        self.database.reset()
        for user in self.api.items("UnixUser"):
            self.api.delete("UnixUser", user["metadata"]["name"])

"""A user at a prompt, in the test's folder."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator, Sequence

import yaml

from harness.job import KIND, Job
from harness.site import Site
from harness.waiting import DEADLINE_SECONDS, wait_for

# All that the commands need.
ORDINARY_RIGHTS = """
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: test-reader}}
rules:
  - apiGroups: [giveway.dev]
    resources: [jobtiers, accounts, computenodes, computepools, licenses]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: test-reader-{name}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: test-reader}}
subjects: [{{kind: ServiceAccount, name: user, namespace: {name}}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{name: user, namespace: {name}}}
rules:
  - apiGroups: [giveway.dev]
    resources: [preemptiblejobs]
    verbs: [get, list, watch, create, patch, delete]
  - {{apiGroups: [giveway.dev], resources: [jobrequests], verbs: [create, get, delete]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: user, namespace: {name}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: user}}
subjects: [{{kind: ServiceAccount, name: user, namespace: {name}}}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {{name: user, namespace: {name}}}
"""


@dataclass
class Shell:
    folder: Path
    env: dict[str, str]
    prefix: Sequence[str] = ()  # a command that runs its arguments as this user

    def run(self, line: str, stdin: str = "") -> "subprocess.CompletedProcess[str]":
        return subprocess.run([*self.prefix, "bash", "-c", line], cwd=self.folder, env=self.env, input=stdin,
                              capture_output=True, text=True, timeout=DEADLINE_SECONDS)

    def __call__(self, line: str, stdin: str = "") -> str:
        """The output of a command that must succeed."""
        __tracebackhide__ = True
        result = self.run(line, stdin)
        assert result.returncode == 0, result
        return result.stdout

    def fails(self, line: str, code: int = 1) -> str:
        """The complaint of a command that must fail."""
        __tracebackhide__ = True
        result = self.run(line)
        assert result.returncode == code, result
        return result.stderr

    @contextmanager
    def background(self, line: str, output: str) -> Iterator["subprocess.Popen[bytes]"]:
        with (self.folder / output).open("w") as file:
            process = subprocess.Popen([*self.prefix, "bash", "-c", f"exec {line}"], cwd=self.folder,
                                       env=self.env, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def with_env(self, **variables: str) -> "Shell":
        return replace(self, env={**self.env, **variables})


def administrator(site: Site) -> Shell:
    return Shell(site.folder, site.cluster.env)


def ordinary_user(site: Site, name: str) -> Shell:
    """Has an account, and may touch the jobs of no namespace but the one of this name."""
    site.add_account(name)
    site.cluster.kubectl("apply", "--filename", "-", stdin=ORDINARY_RIGHTS.format(name=name))
    kubeconfig = yaml.safe_load(Path(site.cluster.env["KUBECONFIG"]).read_text())
    token = site.cluster.kubectl("create", "token", "user", "--namespace", name).strip()
    kubeconfig["users"][0]["user"] = {"token": token}
    kubeconfig["contexts"][0]["context"]["namespace"] = name
    (site.folder / f"{name}.kubeconfig").write_text(json.dumps(kubeconfig))
    shell = administrator(site).with_env(KUBECONFIG=str(site.folder / f"{name}.kubeconfig"))
    wait_for(lambda: shell.run("giveway usage").returncode == 0, f"the rights of {name} to take effect")
    return shell


def job_with_id(site: Site, job_id: str) -> Job:
    [found] = [job["metadata"] for job in site.api.items(KIND)
               if job.get("status", {}).get("jobId") == int(job_id)]
    return Job(site.api, found["name"], found["namespace"], site.folder)


def sbatch(site: Site, options: str, shell: Shell | None = None) -> tuple[str, Job]:
    job_id = (shell or administrator(site))(f"sbatch --parsable {options}").strip()
    return job_id, job_with_id(site, job_id)

"""Kubernetes on one node, with a kubelet, containerd and kube-proxy, on a network that leads nowhere."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

import pytest

from harness.api import Api, Json
from harness.buildah import buildah, giveway_image, temporary_image
from harness.cluster import PROGRAMS, last_lines, public_folder, run
from harness.machine import Machine, machine
from harness.processes import text_of
from harness.tools import tool
from harness.waiting import wait_for

NODE = "worker"
ADDRESS = "10.77.0.1"
POD_NETWORK, SERVICE_NETWORK, API_SERVICE = "10.78.0.0/24", "10.79.0.0/24", "10.79.0.1"
IMAGE, SANDBOX_IMAGE = "localhost/giveway", "localhost/sandbox:1"

CONTAINERD_SETTINGS = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{SANDBOX_IMAGE}"
# The tests may run in a container, without CAP_SYS_RESOURCE, AppArmor or that controller.
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "/run/cni-settings"}}
"""


class MachineApi(Api):
    def __init__(self, host: Machine) -> None:
        super().__init__(host.folder)
        self._host = host

    def request(self, method: str, path: str, body: Any = None, tolerate: int = 0) -> Json:
        with self._host.network():
            return super().request(method, path, body, tolerate)


class Kubernetes:
    def __init__(self, host: Machine) -> None:
        self.host = host
        self.kubeconfig = host.folder / "admin.kubeconfig"
        host.env["KUBECONFIG"] = str(self.kubeconfig)
        host.env["PATH"] += f":{PROGRAMS}:{tool('helm').parent}:{tool('kubectl').parent}"
        self._programs = tool("kube-apiserver").parent
        self._make_network()
        self._make_credentials()
        self.api = MachineApi(host)

    def kubectl(self, *arguments: object, stdin: str = "", fails: bool = False) -> str:
        __tracebackhide__ = True
        return self.host.run("kubectl", *arguments, stdin=stdin, fails=fails)

    def write(self, name: str, content: Json) -> Path:
        (self.host.folder / name).write_text(json.dumps(content))
        return self.host.folder / name

    def describe(self) -> str:
        script = """kubectl get pods,jobs,giveway -A -o wide; kubectl get events -A | tail -n 30
            tail -n 15 /var/log/pods/*/*/*.log; true"""
        return self.host.run("sh", "-c", script) + last_lines(text_of(self.host.folder / "kubelet.log"), 10)

    def _make_network(self) -> None:
        self.host.run("hostname", NODE)
        self.host.run("ip", "-batch", "-", stdin=f"""
            link set lo up
            link add lan up type bridge
            address add {ADDRESS}/32 dev lan
            route add {SERVICE_NETWORK} dev lan\n""")
        self.host.run("tee", "/proc/sys/net/ipv4/ip_forward", stdin="1")
        self.host.path("/etc/hosts").write_text(f"127.0.0.1 localhost\n{ADDRESS} {NODE}\n")

    def _make_credentials(self) -> None:
        """One self-signed certificate is the authority, the API server's and the administrator's."""
        folder = self.host.folder
        certificate, key = folder / "admin.crt", folder / "admin.key"
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-keyout", key, "-out", certificate,
            "-subj", "/O=system:masters/CN=admin", "-addext", f"subjectAltName=IP:{ADDRESS},IP:{API_SERVICE}")
        shutil.copy(certificate, folder / "kubernetes-ca.crt")
        self.write_kubeconfig("admin", {"client-certificate": str(certificate), "client-key": str(key)})

    def write_kubeconfig(self, name: str, user: Json) -> Path:
        server = {"server": f"https://{ADDRESS}:6443", "certificate-authority": "admin.crt"}
        file = self.write(f"{name}.kubeconfig", {
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}], "users": [{"name": name, "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
        })
        file.chmod(0o600)
        return file

    def _start(self, program: str, *arguments: str) -> None:
        self.host.start(program, self._programs / program, *arguments)

    def start_api_server(self) -> None:
        self.host.start("etcd", "etcd", "--data-dir=/run/etcd",
                        "--experimental-watch-progress-notify-interval=5s")
        self._start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
                    f"--advertise-address={ADDRESS}", "--client-ca-file=admin.crt",
                    "--tls-cert-file=admin.crt", "--tls-private-key-file=admin.key",
                    "--service-account-key-file=admin.key", "--service-account-signing-key-file=admin.key",
                    "--service-account-issuer=https://kubernetes.default.svc", "--authorization-mode=RBAC",
                    f"--service-cluster-ip-range={SERVICE_NETWORK}", "--allow-privileged")

    def start_containerd(self) -> None:
        addresses = {"type": "host-local", "subnet": POD_NETWORK, "routes": [{"dst": "0.0.0.0/0"}]}
        bridge = {"type": "bridge", "bridge": "pods", "isGateway": True, "ipam": addresses}
        self.host.path("/run/cni-settings").mkdir()
        self.host.path("/run/cni-settings/pods.conflist").write_text(
            json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}))
        (self.host.folder / "containerd.toml").write_text(CONTAINERD_SETTINGS)
        self.host.start("containerd", "containerd", "--config=containerd.toml")
        wait_for(self.host.path("/run/containerd/containerd.sock").exists)

    def load_image(self, image: str, name: str) -> None:
        archive = self.host.folder / "image.tar"
        buildah("push", image, f"docker-archive:{archive}:{name}")
        self.host.run("ctr", "--namespace=k8s.io", "images", "import", archive)
        archive.unlink()

    def start_node(self) -> None:
        wait_for(lambda: self.host.succeeds("curl", "--fail", "--cacert", "admin.crt",
                                            f"https://{ADDRESS}:6443/readyz"), "the API server")
        shared = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        self._start("kube-controller-manager", *shared, "--root-ca-file=admin.crt",
                    "--service-account-private-key-file=admin.key", "--flex-volume-plugin-dir=/run/volumes")
        self._start("kube-scheduler", *shared)
        kubelet = self.write("kubelet.json", {
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "cgroupDriver": "cgroupfs", "failCgroupV1": False, "failSwapOn": False, "oomScoreAdj": 0,
            "resolvConf": "", "volumePluginDir": "/run/volumes", "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "10Mi"},
            "authentication": {"anonymous": {"enabled": True}}, "authorization": {"mode": "AlwaysAllow"},
        })
        self._start("kubelet", f"--config={kubelet}", shared[0], f"--node-ip={ADDRESS}")
        # The zeros leave the host's connection tracking as it is.
        self._start("kube-proxy", shared[0], f"--cluster-cidr={POD_NETWORK}", "--oom-score-adj=0",
                    "--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0",
                    "--conntrack-tcp-timeout-close-wait=0")
        wait_for(lambda: self.api.request("GET", f"/api/v1/nodes/{NODE}", tolerate=404))


@contextmanager
def sandbox_image(folder: Path) -> Iterator[str]:
    """What holds a pod's namespaces open."""
    folder.mkdir()
    shutil.copy("/bin/busybox", folder / "sleep")
    (folder / "Dockerfile").write_text('FROM scratch\nCOPY sleep /\nENTRYPOINT ["/sleep", "inf"]\n')
    with temporary_image(folder) as image:
        yield image


@contextmanager
def kubernetes(tag: str) -> Iterator[Kubernetes]:
    """Its node has Giveway's image, as IMAGE with this tag."""
    if not tool("kube-apiserver").with_name("kubelet").exists():
        pytest.skip("needs the kubelet and its peers beside kube-apiserver, where micromamba puts them")
    with public_folder() as folder, machine(folder) as host:
        cluster = Kubernetes(host)
        cluster.start_api_server()
        cluster.start_containerd()
        with sandbox_image(folder / "sandbox") as image:
            cluster.load_image(image, SANDBOX_IMAGE)
        cluster.start_node()
        with giveway_image() as image:
            cluster.load_image(image, f"{IMAGE}:{tag}")
        yield cluster

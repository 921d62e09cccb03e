"""The way to the API server: proxies, logins that prompt, and connections that fail."""

import base64
import os
import pty
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness.faults import own_operator
from harness.nodes import operator_flag
from harness.relays import Front, Throttle, Tunnel, kubeconfig_via, serving
from harness.shell import administrator
from harness.site import Site
from harness.waiting import DEADLINE_SECONDS, wait_for


def test_https_proxy_and_proxy_url_are_used_as_kubectl_uses_them(site: Site, tmp_path: Path) -> None:
    sh, own = administrator(site), site.cluster.env["KUBECONFIG"]
    with serving(Tunnel(site.cluster, is_proxy=True)) as proxy:
        far = kubeconfig_via(own, tmp_path / "far", server="https://api.giveway.test:6443",
                             tls_server_name="127.0.0.1")
        named = kubeconfig_via(own, tmp_path / "named", proxy_url=f"http://{proxy.address}")
        for listing in ("kubectl get computenodes", "giveway nodes"):
            through = sh.with_env(HTTPS_PROXY=f"http://ada:p%40ss@{proxy.address}", NO_PROXY="", no_proxy="")
            proxy.requests.clear()
            assert "node-01" in through(listing) and proxy.requests == []  # loopback goes directly
            assert "node-01" in through(f"{listing} --kubeconfig {far}")
            assert proxy.requests[0].startswith("CONNECT api.giveway.test:6443 ")
            assert base64.b64encode(b"ada:p@ss").decode() in proxy.requests[0]
            proxy.requests.clear()
            assert "node-01" in sh(f"{listing} --kubeconfig {named}")
            assert proxy.requests[0].startswith("CONNECT 127.0.0.1:")
    assert f"check the proxy {proxy.address}" in sh.fails(f"giveway nodes --kubeconfig {named}")


def test_a_credential_plugin_may_prompt_on_a_terminal(site: Site, tmp_path: Path) -> None:
    version = "client.authentication.k8s.io/v1"
    ask = r"""case $KUBERNETES_EXEC_INFO in *'"interactive":true'*) read -r token;; esac
              printf '{"apiVersion":"%s","kind":"ExecCredential","status":{"token":"%s"}}' $0 $token"""
    plugin = {"apiVersion": version, "command": "sh", "args": ["-c", ask, version],
              "interactiveMode": "Always"}
    config = kubeconfig_via(site.cluster.env["KUBECONFIG"], tmp_path / "config", {"exec": plugin})
    token = site.cluster.kubectl("create", "token", "giveway-operator", "--namespace", "giveway-system")
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as typed:
        typed.write(token.strip().encode() + b"\n")
        result = subprocess.run(["giveway", "nodes", "--kubeconfig", config], env=site.cluster.env,
                                stdin=terminal,
                                capture_output=True, text=True, timeout=DEADLINE_SECONDS)
        os.close(terminal)
    assert "node-01" in result.stdout, result
    assert "not a terminal" in administrator(site).fails(f"giveway nodes --kubeconfig {config}")


@contextmanager
def operator_behind(site: Site, front: Front) -> Iterator[None]:
    own = operator_flag(site.cluster, "--kubeconfig")
    config = kubeconfig_via(own, site.folder / "operator.kubeconfig", server=f"https://{front.address}")
    command = [str(config) if word == own else word for word in site.cluster.command_of("operator")]
    site.cluster.stop("operator")
    with serving(front), own_operator(site, command):
        site.submit("before", "true").wait("Succeeded")
        yield


def test_work_goes_on_when_every_connection_dies_in_silence(site: Site) -> None:
    log = site.cluster.directory / "logs/operator.log"
    tunnel = Tunnel(site.cluster)
    with operator_behind(site, tunnel):
        earlier = len(log.read_text())
        tunnel.fall_silent()
        site.submit("after", "true").wait("Succeeded")
        assert "cannot reach the Lease" in log.read_text()[earlier:]


def test_a_watch_that_is_throttled_lists_nothing_anew(site: Site) -> None:
    throttle = Throttle(site.cluster)
    with operator_behind(site, throttle):
        throttle.requests.clear()
        throttle.busy = True
        wait_for(lambda: throttle.refused >= 15)
        job = site.submit("meanwhile", "true")
        throttle.busy = False
        job.wait("Succeeded")
        assert [request for request in throttle.requests if "limit=" in request] == []

"""Speaks to the local cluster's own ports as an agent, a supervisor or `giveway logs` would."""

import base64
import http.client
import json
import socket
import ssl
import struct
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Iterator

from harness.api import Json
from harness.cluster import Cluster, run
from harness.job import Job
from harness.namespaces import split_address
from harness.nodes import operator_flag
from harness.waiting import DEADLINE_SECONDS

Identity = tuple[Path, Path]  # a certificate and its key
CAPACITY = {"cpus": 1, "memory": "1Gi"}


def framed(message: bytes) -> bytes:
    return struct.pack("!I", len(message)) + message


def tls_context(cluster: Cluster, identity: Identity | None = None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=cluster.directory / "secrets/giveway-ca.crt")
    context.check_hostname = False
    if identity:
        context.load_cert_chain(*identity)
    return context


class Peer:
    def __init__(self, connection: ssl.SSLSocket) -> None:
        self.connection = connection

    def write(self, raw: bytes) -> None:
        """If the other end has hung up, the next read shows it."""
        try:
            self.connection.sendall(raw)
        except (ConnectionError, ssl.SSLError):
            pass

    def send(self, kind: str, **members: Any) -> None:
        self.write(framed(json.dumps({"type": kind, "body": members}).encode()))

    def read(self) -> bytes:
        """One message, or nothing once the other end has hung up."""
        header = self._read_exactly(4)
        return header and self._read_exactly(struct.unpack("!I", header)[0])

    def receive(self) -> Json:
        message = json.loads(self.read() or "{}")
        return message and {"type": message["type"], **message["body"]}

    def _read_exactly(self, size: int) -> bytes:
        received = b""
        try:
            while len(received) < size and (more := self.connection.recv(size - len(received))):
                received += more
        except (ConnectionError, ssl.SSLError):
            return b""
        return received


@contextmanager
def connected(cluster: Cluster, identity: Identity | None = None, port: int = 0) -> Iterator[Peer]:
    """To the operator, unless `port` is a supervisor's."""
    host, operators = split_address(operator_flag(cluster, "--listen"))
    plain = socket.create_connection((host, port or operators), timeout=DEADLINE_SECONDS)
    with tls_context(cluster, identity).wrap_socket(plain) as connection:
        yield Peer(connection)


def make_key(file: Path) -> Path:
    run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", file)
    return file


def ask_to_join(cluster: Cluster, node: str, key: Path, token: str = "") -> Json:
    with connected(cluster) as peer:
        peer.send("Join", node=node, token=token or (cluster.directory / "secrets/join-token").read_text(),
                  publicKey=run("openssl", "pkey", "-pubout", "-in", key))
        return peer.receive()


def join(cluster: Cluster, node: str, folder: Path) -> Identity:
    key = make_key(folder / f"{node}.key")
    key.with_suffix(".crt").write_text(ask_to_join(cluster, node, key)["certificate"])
    return key.with_suffix(".crt"), key


def question(call: str, **body: object) -> str:
    return json.dumps({"type": call, "body": body, "version": 1})


def ask_at_port(cluster: Cluster, asked: str, token: str | None = None) -> tuple[int, str]:
    published = cluster.api.request("GET", "/api/v1/namespaces/kube-public/configmaps/giveway")["data"]
    headers = {"Giveway-Question": base64.b64encode(asked.encode()).decode(),
               "Giveway-View-Token": published["viewToken"] if token is None else token}
    address, context = operator_flag(cluster, "--logs-listen"), tls_context(cluster)
    with closing(http.client.HTTPSConnection(address, context=context, timeout=60)) as connection:
        connection.request("GET", "/view", headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def read_log(cluster: Cluster, job: Job, token: str) -> tuple[int, str]:
    code, text = ask_at_port(cluster, question("ReadOutput", job=f"{job.namespace}/{job.name}", token=token))
    return code, base64.b64decode(json.loads(text).get("output", "")).decode() if code == 200 else text

"""Loopback servers that stand between a program and the local API server."""

import http.server
import json
import select
import socket
import socketserver
import ssl
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator, TypeVar
from urllib.parse import urlsplit

import yaml

from harness.cluster import Cluster
from harness.namespaces import split_address

Server = TypeVar("Server", bound=socketserver.ThreadingTCPServer)


def kubeconfig_via(original: Path | str, copy: Path, user: Any = None, **cluster: str) -> Path:
    config = yaml.safe_load(Path(original).read_text())
    config["clusters"][0]["cluster"].update({key.replace("_", "-"): value for key, value in cluster.items()})
    config["users"][0]["user"] = user or config["users"][0]["user"]
    copy.write_text(json.dumps(config))
    return copy


class Front(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, cluster: Cluster, handler: Any) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.cluster = cluster
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.requests: list[str] = []

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Callers hang up when they like."""


class Tunnel(Front):
    """Passes bytes on. As a proxy it first takes a CONNECT, whatever host that names."""

    def __init__(self, cluster: Cluster, is_proxy: bool = False) -> None:
        super().__init__(cluster, None)
        self.is_proxy = is_proxy
        self.silences = 0

    def fall_silent(self) -> None:
        """The connections that there are stay open, and carry nothing more."""
        self.silences += 1

    def finish_request(self, caller: Any, client_address: Any) -> None:
        began = self.silences
        if self.is_proxy:
            self.requests.append(caller.recv(1 << 16).decode())
            caller.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        kubeconfig = yaml.safe_load(Path(self.cluster.env["KUBECONFIG"]).read_text())
        server = kubeconfig["clusters"][0]["cluster"]["server"]
        with socket.create_connection(split_address(urlsplit(server).netloc)) as api:
            while received := (source := select.select([caller, api], [], [])[0][0]).recv(1 << 16):
                if began == self.silences:
                    (api if source is caller else caller).sendall(received)
            while began != self.silences and caller.recv(1 << 16):
                pass


class Throttle(Front):
    """Makes each request again as the administrator, and answers watches with 429 while it is `busy`."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, Throttled)
        self.busy = False
        self.refused = 0
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*(cluster.directory / f"secrets/control-plane.{part}" for part in ("crt", "key")))
        self.socket = tls.wrap_socket(self.socket, server_side=True)


class Throttled(http.server.BaseHTTPRequestHandler):
    server: Throttle

    def log_message(self, *arguments: Any) -> None:
        self.server.requests.append(f"{self.command} {self.path}")

    def do_GET(self) -> None:
        if self.server.busy and "watch=true" in self.path:
            self.server.refused += 1
            self.send_response(429)
            self.send_header("Content-Length", "0")
            return self.end_headers()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: self.headers[name] for name in ("Accept", "Content-Type") if name in self.headers}
        with closing(self.server.cluster.api.connect()) as api, suppress(OSError):
            api.request(self.command, self.path, body, headers)
            response = api.getresponse()
            self.send_response(response.status)
            self.send_header("Transfer-Encoding", "chunked")
            self.send_header("Connection", "close")
            self.end_headers()
            while piece := response.read1():
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            self.wfile.write(b"0\r\n\r\n")

    do_PUT = do_POST = do_PATCH = do_GET


@contextmanager
def serving(server: Server) -> Iterator[Server]:
    thread = threading.Thread(target=server.serve_forever, args=(0.05,))
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()
        server.server_close()

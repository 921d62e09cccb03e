"""Plain requests to the API server. Polling through kubectl would cost a tenth of a second each time."""

import http.client
import json
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

Json = dict[str, Any]


def manifest(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": "giveway.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def path_of(kind: str, name: str = "", namespace: str = "") -> str:
    group = "/api/v1" if kind in ("Event", "Namespace") else "/apis/giveway.dev/v1"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{group}{scope}/{kind.lower()}s/{name}".rstrip("/")


def http_get(url: str) -> tuple[int, str]:
    """Unlike urllib, this never sends a loopback request through a proxy."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=30)
    try:
        connection.request("GET", f"{parts.path}?{parts.query}".removesuffix("?"))
        response = connection.getresponse()
        return response.status, response.read().decode()
    except ConnectionError as error:
        return 0, str(error)
    finally:
        connection.close()


class Api:
    def __init__(self, secrets: Path) -> None:
        kubeconfig = yaml.safe_load((secrets / "admin.kubeconfig").read_text())
        self._address: str = urlsplit(kubeconfig["clusters"][0]["cluster"]["server"]).netloc
        self._tls = ssl.create_default_context(cafile=secrets / "kubernetes-ca.crt")
        self._tls.load_cert_chain(secrets / "admin.crt", secrets / "admin.key")

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self._address, context=self._tls, timeout=60)

    def request(self, method: str, path: str, body: Any = None, tolerate: int | tuple[int, ...] = ()) -> Json:
        """Returns an empty object for the status codes in `tolerate`."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection = self.connect()
        try:
            text = None if body is None else json.dumps(body)
            connection.request(method, path, text, {"Content-Type": content_type})
            response = connection.getresponse()
            answer = response.read().decode()
        finally:
            connection.close()
        if response.status in (tolerate if isinstance(tolerate, tuple) else (tolerate,)):
            return {}
        assert response.status < 300, f"{method} {path}: {answer}"
        return dict(json.loads(answer))

    def get(self, kind: str, name: str, namespace: str = "") -> Json:
        return self.request("GET", path_of(kind, name, namespace), tolerate=404)

    def status(self, kind: str, name: str, namespace: str = "") -> Json:
        return dict(self.get(kind, name, namespace).get("status", {}))

    def items(self, kind: str) -> list[Json]:
        return list(self.request("GET", path_of(kind))["items"])

    def create(self, kind: str, name: str, spec: Json, namespace: str = "") -> Json:
        return self.request("POST", path_of(kind, namespace=namespace), manifest(kind, name, spec))

    def patch(self, kind: str, name: str, changes: Json, namespace: str = "") -> Json:
        return self.request("PATCH", path_of(kind, name, namespace), changes)

    def delete(self, kind: str, name: str, namespace: str = "") -> None:
        self.request("DELETE", path_of(kind, name, namespace), tolerate=404)

    def ensure_namespace(self, name: str) -> None:
        self.request("POST", path_of("Namespace"), {"metadata": {"name": name}}, tolerate=409)

    def event_reasons(self, kind: str, name: str, namespace: str = "") -> list[str]:
        uid = self.get(kind, name, namespace)["metadata"]["uid"]
        events = self.request("GET", f"{path_of('Event')}?fieldSelector=involvedObject.uid%3D{uid}")
        return [event["reason"] for event in events["items"]]

"""A real MinIO on loopback, and a proxy in front of it that watches requests and spoils some."""

import http.client
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

ACCESS_KEY, SECRET_KEY = "access-of-the-tests", "secret-of-the-tests"
BUCKET = "cubes"


def variables(port):
    """The environment of a client. Both keys and the endpoint are always set."""
    return {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }


@contextmanager
def minio(folder):
    """Serve one bucket from a folder, and give the port. `MINIO` may name the program."""
    (folder / BUCKET).mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY}
    settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(folder.parent)}
    program = os.environ.get("MINIO") or shutil.which("minio")
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", folder]
    with subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL) as server:
        try:
            while not _is_ready(port):
                assert server.poll() is None, "MinIO has ended"
                time.sleep(0.05)
            yield port
        finally:
            server.kill()


def _is_ready(port):
    with suppress(OSError):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    return False


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def key(self):
        return unquote(urlsplit(self.target).path).removeprefix(f"/{BUCKET}").strip("/")

    @property
    def is_write(self):
        return self.method in ("PUT", "DELETE", "POST")


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes

    @classmethod
    def error(cls, status, code):
        body = f"<Error><Code>{code}</Code></Error>".encode()
        return cls(status, {"Content-Length": str(len(body))}, body)


class Proxy(ThreadingHTTPServer):
    """`handle(request)` gives each reply, or None to drop the connection. A test may replace it."""

    request_queue_size = 256

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self._upstream, self._connections = self.server_port, upstream, threading.local()
        self.requests = []  # the method and the key of each
        self.handle = self.forward

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.socket.close()

    def forward(self, request):
        """MinIO's own reply. The request keeps its Host, which is part of its signature."""
        for is_last_try in False, True:  # MinIO closes some connections after a refusal.
            if is_last_try or not hasattr(self._connections, "own"):
                self._connections.own = http.client.HTTPConnection("127.0.0.1", self._upstream)
            try:
                connection = self._connections.own
                with suppress(BrokenPipeError):  # It may refuse a put before it has read the body.
                    connection.request(
                        request.method, request.target, request.body, request.headers
                    )
                reply = connection.getresponse()
                return Reply(reply.status, dict(reply.getheaders()), reply.read())
            except (OSError, http.client.HTTPException):
                if is_last_try:
                    raise

    def handle_error(self, request, client_address):
        """A client that was killed is no error."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _relay(self):
        length = int(self.headers.get("Content-Length", 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self.rfile.read(length))
        self.server.requests.append((request.method, request.key))
        if len(request.body) < length or not (reply := self.server.handle(request)):
            self.close_connection = True
            return
        self.send_response_only(reply.status)
        length = reply.headers.get("Content-Length", str(len(reply.body)))
        for name, value in (reply.headers | {"Content-Length": length}).items():
            if name not in ("Transfer-Encoding", "Connection"):
                self.send_header(name, value)
        self.end_headers()
        if request.method != "HEAD":
            self.wfile.write(reply.body)
            self.close_connection = len(reply.body) < int(length)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay

    def log_message(self, *arguments):
        pass

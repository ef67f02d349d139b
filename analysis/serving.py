"""A local web server that serves ranges and counts what it sends, with the Hub's layout on top."""

import hashlib
import json
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

COMMIT = "b" * 40


class Server(ThreadingHTTPServer):
    def __init__(self, files: dict[str, bytes]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.url = files, f"http://127.0.0.1:{self.server_port}"
        self.sent: Counter[str] = Counter()
        self.has_ranges = True
        self.refusal: Callable[[str, str], int | None] = lambda method, path: None
        """Gives the status with which to refuse a request."""

    def publish(self, dataset: str, contents: Mapping[str, bytes], pattern: str) -> None:
        """Add a dataset whose files all lie under the first folder of `pattern`."""
        config = {"config_name": "default", "data_files": [{"split": "train", "path": pattern}]}
        info = {"id": dataset, "sha": COMMIT, "cardData": {"configs": [config]}}
        tree = [
            {"type": "file", "path": path, "size": len(body), "oid": _tag(path, body)}
            for path, body in contents.items()
        ]
        api = f"/api/datasets/{dataset}"
        self.files[api] = json.dumps(info).encode()
        self.files[f"{api}/tree/{COMMIT}/{pattern.partition('/')[0]}"] = json.dumps(tree).encode()
        for path, body in contents.items():
            self.files[f"/datasets/{dataset}/resolve/{COMMIT}/{path}"] = body


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        server, path = self.server, unquote(urlsplit(self.path).path)
        body = server.files.get(path)
        if (status := server.refusal(self.command, path)) or body is None:
            return self._reply(
                status or 404, b"", {} if status else {"X-Error-Code": "EntryNotFound"}
            )
        headers = {"ETag": f'"{_tag(path, body)}"', "X-Repo-Commit": COMMIT}
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not asked or not server.has_ranges:
            return self._reply(200, body, headers)
        start, end = int(asked[1]), min(int(asked[2] or len(body)) + 1, len(body))
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(body)}"
        return self._reply(206 if start < end else 416, body[start:end], headers)

    do_HEAD = do_GET

    def _reply(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.server.sent[unquote(urlsplit(self.path).path)] += len(body)
            with suppress(ConnectionError):
                self.wfile.write(body[:])

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def serving(files: dict[str, bytes]) -> Iterator[Server]:
    with Server(files) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def _tag(path: str, body: bytes) -> str:
    return hashlib.sha1(f"{path} {len(body)}".encode() + body[: 1 << 16]).hexdigest()

"""Local servers that stand in for Common Crawl, the Hub and a judge, and throttle and break."""

import hashlib
import json
import threading
import zlib
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq

COMMIT = "a" * 40


class Handler(BaseHTTPRequestHandler):
    """Answers the first request for a data file with 503, and cuts the second off halfway.

    A POST is a chat completion, whose status, text and headers come from `server.judge`.
    """

    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path)
        body = server.files.get(path)
        if body is None:
            code = "GatedRepo" if "gated" in path else "RepoNotFound"
            return self.reply(404, b"{}", {"X-Error-Code": code})
        headers = {"ETag": f'"{hashlib.sha1(body).hexdigest()}"', "X-Repo-Commit": COMMIT}
        if self.command == "HEAD" or "/api/" in path:
            return self.reply(200, body, headers)
        server.requests[path] += 1
        attempt = server.requests[path] if server.is_flaky else 3
        if attempt == 1:
            return self.reply(503, b"Slow Down", {"Retry-After": "0"})
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        if start:
            server.resumed.add(path)
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
        return self.reply(206 if start else 200, body[start:], headers, cut=attempt == 2)

    do_HEAD = do_GET

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, text, headers = self.server.judge(request["messages"][0]["content"], self.headers)
        if unsupported := next((p for p in self.server.unsupported if p in request), None):
            status, text = 400, self.server.unsupported[unsupported]
        said = {
            "choices": [{"message": {"content": text}, "finish_reason": self.server.ending(text)}]
        }
        body = json.dumps(said if status == 200 else {"error": {"message": text}}).encode()
        self.reply(status, body, {"Content-Type": "application/json"} | headers)

    def reply(self, status, body, headers, cut=False):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(files, handler=Handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.files, server.requests, server.resumed, server.is_flaky = (
            files,
            Counter(),
            set(),
            True,
        )
        server.judge = lambda prompt, _: (200, f"Score: {zlib.crc32(prompt.encode()) % 6}", {})
        server.unsupported, server.ending = {}, lambda text: "stop"
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def parquet(rows):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue().to_pybytes()


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def publish(files, dataset, contents, card=None):
    """Add a dataset to a server's files, with the Hub's own layout and API."""
    files[f"/api/datasets/{dataset}"] = json.dumps(
        {"id": dataset, "sha": COMMIT, "cardData": card or {}}
    ).encode()
    trees = {}
    for path, body in contents.items():
        files[f"/datasets/{dataset}/resolve/{COMMIT}/{path}"] = body
        listed = {
            "type": "file",
            "path": path,
            "size": len(body),
            "oid": hashlib.sha1(body).hexdigest(),
        }
        trees.setdefault(path.partition("/")[0], []).append(listed)
    for folder, listed in trees.items():
        files[f"/api/datasets/{dataset}/tree/{COMMIT}/{folder}"] = json.dumps(listed).encode()

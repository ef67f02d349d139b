"""A stand-in for W&B's server, which speaks as much of its protocol as the real client needs."""

import base64
import gzip
import json
import re
import threading
from collections import defaultdict
from contextlib import contextmanager

from tests.servers import Handler, serving

KEY = "k" * 40
LOGIN = base64.b64encode(f"api:{KEY}".encode()).decode()
ENTITIES = ("team", "other")


class WandbHandler(Handler):
    def body(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body

    def send(self, status, answer):
        self.reply(status, json.dumps(answer).encode(), {})

    def do_PUT(self):
        self.server.files[self.path] = self.body()
        self.reply(200, b"", {})

    def do_POST(self):
        request, server = json.loads(self.body()), self.server
        server.answering.wait()
        if self.path != "/graphql":
            return self.stream(self.path.split("/")[-2], request)
        operation = re.search(r"(?:query|mutation) (\w+)", request["query"])[1]
        given = request.get("variables") or {}
        if given.get("entity") not in (None, "", *ENTITIES):
            return self.send(404, {"errors": [{"message": f"entity {given['entity']} not found"}]})
        if operation == "UpsertBucket" and given["name"] in server.deleted:
            said = f"run {given['name']} was previously created and deleted; try a new run name"
            return self.send(409, {"errors": [{"message": said}]})
        return self.send(200, {"data": self.answer(operation, given)})

    def stream(self, run, request):
        if run in self.server.refused:
            return self.send(403, {})
        chunk = request.get("files", {}).get("wandb-history.jsonl", {})
        self.server.history[run] += map(json.loads, chunk.get("content", []))
        if request.get("complete"):
            self.server.exit_codes[run] = request.get("exitcode")
        return self.send(200, {})

    def answer(self, operation, given):
        def target(name):
            return {"name": name, "uploadUrl": f"{self.server.url}/{name}", "uploadHeaders": []}

        artifact = {"id": "a", "digest": "d", "state": "PENDING", "artifactSequence": {}}
        match operation:
            case "UpsertBucket":
                run = self.server.runs[given["name"]]
                run |= {name: value for name, value in given.items() if value}
                project = {"name": run["project"], "entity": {"name": run.get("entity", "team")}}
                bucket = {"id": "b", "name": given["name"], "project": project}
                return {"upsertBucket": {"bucket": bucket}}
            case "GetDefaultEntity":
                is_known = self.headers["Authorization"].endswith(LOGIN)
                return {"viewer": {"id": "u", "entity": "team"} if is_known else None}
            case "GetTeamEntity":
                found = {"id": "e", "name": given["name"], "readOnly": False}
                return {"entity": found if given["name"] in ENTITIES else None}
            case "RunResumeStatus":
                return {"model": {"bucket": self.so_far(given["name"])}}
            case "CreateRunFiles":
                files = [target(name) for name in given["files"]]
                return {"createRunFiles": {"runID": "b", "uploadHeaders": [], "files": files}}
            case "CreateArtifact":
                return {"createArtifact": {"artifact": artifact}}
            case "CreateArtifactManifest":
                manifest = {"id": "m", "file": target("manifest.json")}
                return {"createArtifactManifest": {"artifactManifest": manifest}}
            case "CreateArtifactFiles":
                nodes = [target(file["name"]) for file in given["input"]["artifactFiles"]]
                edges = [{"node": node | {"artifact": artifact}} for node in nodes]
                return {"createArtifactFiles": {"files": {"edges": edges}}}
            case "CommitArtifact":
                return {"commitArtifact": {"artifact": artifact}}
        return {}

    def so_far(self, run):
        if run not in self.server.runs:
            return None
        rows = self.server.history[run]
        return {
            "id": "b",
            "historyLineCount": len(rows),
            "historyTail": json.dumps([json.dumps(row) for row in rows[-1:]]),
            "summaryMetrics": json.dumps(rows[-1] if rows else {}),
            "config": self.server.runs[run].get("config", "{}"),
            "wandbConfig": '{"t": 1}',
            "eventsTail": "[]",
            "eventsLineCount": 0,
            "logLineCount": 0,
        }


@contextmanager
def serving_wandb():
    """Give a server that keeps each run's settings, every row that it was sent, and all files.

    It refuses the history of the runs in `refused`, knows those in `deleted` as deleted, and is
    silent while `answering` is clear.
    """
    with serving({}, WandbHandler) as server:
        server.runs, server.history, server.exit_codes = defaultdict(dict), defaultdict(list), {}
        server.refused, server.deleted, server.answering = set(), set(), threading.Event()
        server.answering.set()
        yield server
        server.answering.set()

"""The process that talks to W&B's server, so that a command never waits for the network.

It passes on the rows that the command gives it. When the command ends, in whatever way, it closes
their runs and uploads the offline ones that the server still lacks.
"""

import os
import pickle
import queue
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fineweb_lab.errors import first_line, scrubbed
from fineweb_lab.store.entries import Store
from fineweb_lab.tracking import client, records, uploading
from fineweb_lab.tracking.client import Heading, Row

RETRY_SECONDS = 30
"""Until a run that could not be started is tried again."""
FINISH_SECONDS = 60
TRANSMIT_SECONDS = 3


class Sender:
    """The command's end of the process."""

    def __init__(self, store: Store) -> None:
        self.log = store.root / "wandb" / "upload.log"
        self.log.parent.mkdir(exist_ok=True)
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(store.root)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | client.ENVIRONMENT,
                start_new_session=True,
            )
        assert process.stdin
        self._pipe = process.stdin
        threading.Thread(target=process.wait, daemon=True).start()

    def send(self, heading: Heading, rows: list[Row], is_whole: bool) -> None:
        pickle.dump((heading, rows, is_whole), self._pipe)
        self._pipe.flush()

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._pipe.close()


@dataclass
class _Stream:
    """One run, on its way."""

    heading: Heading
    waiting: list[Row] = field(default_factory=list)
    is_whole: bool = False
    run: Any = None
    first_step: int = 0
    """The server has the rows before it."""

    def start(self, folder: Path) -> None:
        """Start the run, or go on from where an earlier command left it."""
        import wandb

        for run_id in client.ids(self.heading.id):
            try:
                self.run = client.start_run(
                    self.heading,
                    run_id,
                    folder,
                    mode="online",
                    resume="allow",
                    reinit="create_new",
                    finish_timeout=FINISH_SECONDS,
                    finish_timeout_raises=True,
                    x_file_stream_transmit_interval=TRANSMIT_SECONDS,
                    stop_fn=lambda: None,  # W&B's button would interrupt this process.
                )
            except wandb.Error as error:
                if not client.was_deleted(run_id, str(error)):
                    raise
            else:
                self.first_step = self.run.step
                self.run.define_metric("*", step_metric="tokens")
                print(f"{self.heading.name}: {self.run.url}", flush=True)
                return
        raise wandb.Error("Every id that it can have is a deleted run's")

    def log(self) -> None:
        for step, row in self.waiting:
            if step >= self.first_step:
                self.run.log(row, step=step, commit=True)
        self.waiting = []

    def finish(self) -> bool:
        """End the run, and return whether the server has all of it."""
        log = Path(self.run.settings.log_internal)
        self.run.finish(exit_code=int(not self.is_whole))
        # The client ends a run in peace even when the server has refused its history.
        errors = re.findall(
            r'.*"level":"ERROR.*"msg":"filestream.*', log.read_text(errors="replace")
        )
        for error in errors:
            print(scrubbed(error), flush=True)
        return self.is_whole and not errors


class _Relay:
    def __init__(self, store: Store, folder: Path) -> None:
        self.store, self.folder = store, folder
        self.streams: dict[str, _Stream] = {}
        self.ended: set[str] = set()
        self.next_attempt = 0.0

    def take(self, heading: Heading, rows: list[Row], is_whole: bool) -> None:
        if heading.id not in self.ended:
            stream = self.streams.setdefault(heading.id, _Stream(heading))
            stream.waiting += rows
            stream.is_whole = is_whole

    def pass_on(self, is_last: bool = False) -> None:
        for run_id, stream in self.streams.items():
            try:
                self._pass_on(stream, is_last)
            except Exception as error:  # The other runs go on, and this one's offline run is sent.
                print(f"{stream.heading.name} is left: {first_line(error)}.", flush=True)
                self.ended.add(run_id)
        self.streams = {key: one for key, one in self.streams.items() if key not in self.ended}

    def _pass_on(self, stream: _Stream, is_last: bool) -> None:
        run_id = stream.heading.id
        if not stream.run:
            self._start(stream)
        if stream.run:
            stream.log()
            if stream.is_whole or is_last:
                self.ended.add(run_id)
                if stream.finish():
                    records.mark_sent(self.store, run_id)

    def _start(self, stream: _Stream) -> None:
        import wandb

        if time.monotonic() < self.next_attempt:
            return
        try:
            stream.start(self.folder)
        except wandb.Error as error:
            print(f"{stream.heading.name} waits: {first_line(error)}.", flush=True)
            self.next_attempt = time.monotonic() + RETRY_SECONDS


def _read(messages: "queue.SimpleQueue[Any]") -> None:
    """Keep the pipe empty, however long the server takes. None follows the last message."""
    try:
        with suppress(EOFError, pickle.UnpicklingError), open(0, "rb", closefd=False) as pipe:
            while True:
                messages.put(pickle.load(pipe))
    finally:
        messages.put(None)


def main(store: Store) -> None:
    os.nice(5)
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read, args=(messages,), daemon=True).start()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        relay = _Relay(store, Path(folder))
        while True:
            with suppress(queue.Empty):
                if (message := messages.get(timeout=RETRY_SECONDS)) is None:
                    break
                relay.take(*message)
            if messages.empty():
                relay.pass_on()
        with uploading.turn(store):
            relay.pass_on(is_last=True)
            uploading.upload(store)


if __name__ == "__main__":
    main(Store(Path(sys.argv[1])))

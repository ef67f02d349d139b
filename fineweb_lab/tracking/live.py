"""Following runs as they train, through the store, so that their nodes need no network."""

import sys
import threading

from fineweb_lab.errors import first_line
from fineweb_lab.tracking.client import Heading
from fineweb_lab.tracking.history import History
from fineweb_lab.tracking.sender import Sender

POLL_SECONDS = 1.0


class Follower:
    """A thread that hands each run's new rows to the sender."""

    def __init__(self, sender: Sender) -> None:
        self.sender = sender
        self._followed: dict[str, tuple[Heading, History, int]] = {}
        """Each with the last step that was handed over."""
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def add(self, heading: Heading, history: History) -> None:
        self._followed[heading.id] = heading, history, 0

    def stop(self) -> None:
        """Take a last look, and end."""
        self._stop.set()
        self._thread.join()

    def _follow(self) -> None:
        try:
            while not self._stop.wait(POLL_SECONDS):
                self._look()
            self._look()
        except Exception as error:  # Training matters more, and the offline runs will have it all.
            print(f"W&B is no longer kept up to date: {first_line(error)}.", file=sys.stderr)

    def _look(self) -> None:
        for run_id, (heading, history, sent) in self._followed.copy().items():
            if history.is_whole:
                self.sender.send(heading, [row for row in history.whole() if row[0] > sent], True)
                del self._followed[run_id]
            elif rows := history.so_far(sent):
                self.sender.send(heading, rows, False)
                self._followed[run_id] = heading, history, rows[-1][0]

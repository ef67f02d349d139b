"""Tasks and extractors that misbehave on purpose. Workers import them by name."""

import os
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path

from fineweb_lab.store.tasks import Task


@dataclass(frozen=True)
class Toy(Task):
    text: str
    behaviour: str = field(default="", compare=False)
    kind = "toys"

    def compute(self, folder):
        with Path(self.store.root, "calls").open("a") as calls:
            calls.write(f"{self.text} {os.getpid()}\n")
        (folder / "text").write_text(self.text)
        print("library noise")
        if self.behaviour == "raise":
            raise ValueError("planted")
        if self.behaviour == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep({"slow": 0.3, "stuck": 60}.get(self.behaviour, 0))
        return {"length": len(self.text)}


@dataclass(frozen=True)
class GpuToy(Toy):
    wants_gpu = True


def fragile_extractor(html):
    while "hang" in html:
        pass
    if "crash" in html:
        os.kill(os.getpid(), signal.SIGKILL)
    if "raise" in html:
        raise RecursionError
    return html

"""Starting a job's trainer: in this process, or in each of torchrun's."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from fineweb_lab.execution import progress, stopping
from fineweb_lab.training.job import Job

AGENT = "torchrun"


def train(job: Job, first_gpu: int) -> None:
    if job.layout.processes == 1:
        _train_here(job, first_gpu)
        return
    path = job.work_folder / "run.pickle"
    path.write_bytes(pickle.dumps(job))
    command = [*_torchrun(job), "-m", __name__, str(path), str(first_gpu)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            with suppress(FileNotFoundError):
                _, step, steps = json.loads((job.work_folder / "progress.json").read_text())
                progress.report(step / steps)
    if process.returncode:
        raise RuntimeError(f"torchrun ended with status {process.returncode}")


def _train_here(job: Job, gpu: int) -> None:
    from fineweb_lab.training.nanotron import loop

    loop.train(job, gpu)


def _torchrun(job: Job) -> list[str]:
    layout = job.layout
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    default = socket.gethostname() if layout.nodes > 1 else "127.0.0.1"
    host = os.environ.get("MASTER_ADDR", default) if layout.nodes > 1 else default
    return [
        *layout.launcher,
        *(sys.executable, "-m", __name__, AGENT),
        # A scheduler's SIGTERM is a request to save, which torchrun would answer by killing.
        *(["--signals-to-handle=SIGINT,SIGHUP,SIGQUIT"] if stopping.can_be_asked() else []),
        f"--nnodes={layout.nodes}",
        f"--nproc-per-node={layout.per_node}",
        "--rdzv-backend=c10d",
        f"--rdzv-endpoint={host}:{port}",
        f"--rdzv-id={job.key}",
        *([f"--local-addr={host}"] if host == "127.0.0.1" else []),
    ]


def _run_agent(arguments: list[str]) -> None:
    """Be torchrun on one node. Slurm may warn a job's steps of pre-emption, and not its script."""
    if stopping.can_be_asked():
        signal.signal(signal.SIGTERM, lambda *_: stopping.ask())
        # When a worker fails, the others do not heed torchrun's SIGTERM either.
        os.environ.setdefault("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", "5")
    from torch.distributed import run

    run.main(arguments)


def _run_worker(path: str, first_gpu: str) -> None:
    if stopping.can_be_asked():
        signal.signal(signal.SIGTERM, lambda *_: None)
    gpu = int(first_gpu) + int(os.environ["LOCAL_RANK"])
    with suppress(stopping.Stopped):  # The process that started torchrun sees the request too.
        _train_here(pickle.loads(Path(path).read_bytes()), gpu)


if __name__ == "__main__":
    if sys.argv[1] == AGENT:
        _run_agent(sys.argv[2:])
    else:
        _run_worker(*sys.argv[1:])

"""A one-node Slurm and an S3 server, each private to the tests and on the loopback address."""

import getpass
import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import psutil

from tests.support import program, wait_until

SLURM_CONF = """
ClusterName=tests
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,nohold_on_prolog_fail
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
MaxArraySize=2
NodeName=only NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=only Default=YES State=UP
PartitionName=short Nodes=only MaxTime=10 State=UP
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PartitionName=meek Nodes=only PriorityTier=1 State=UP
PartitionName=urgent Nodes=only PriorityTier=2 State=UP
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, log, env=None):
    with open(log, "ab") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | (env or {})
        )
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for own in (*psutil.Process(process.pid).children(recursive=True), process):
                with suppress(psutil.NoSuchProcess):
                    own.kill()
        process.wait()


@contextmanager
def slurm():
    """Give the environment in which Slurm's commands reach a new cluster."""
    munged, controller, node, _ = map(program, ("munged", "slurmctld", "slurmd", "sbatch"))
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, host = Path(name), socket.gethostname().partition(".")[0]
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        ports, user = (free_port(), free_port()), getpass.getuser()
        (folder / "slurm.conf").write_text(
            SLURM_CONF.format(host=host, ports=ports, user=user, folder=folder)
        )
        for own in ("state", "spool"):
            (folder / own).mkdir()
        env = {"SLURM_CONF": str(folder / "slurm.conf")}
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        command = [munged, "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
        stack.enter_context(running(command, folder / "log"))
        wait_until((folder / "munge.socket").exists)
        stack.enter_context(running([controller, "-D"], folder / "log", env))
        wait_until(lambda: listens(ports[0]), 30)
        stack.enter_context(running([node, "-D", "-N", "only"], folder / "log", env))
        wait_until(lambda: "idle\n" in ask(env, "sinfo", "-h", "-o", "%t"), 30)
        stack.callback(wait_until, lambda: not ask(env, "squeue", "-h"))
        stack.callback(ask, env, "scancel", f"--user={user}")
        yield env


def ask(env, *command):
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True).stdout


class S3:
    """MinIO, which can be stopped and started again on the same data."""

    def __init__(self, folder):
        self.program, self.folder, self.port = program("minio"), folder, free_port()
        self.secret, self._stack = "very-secret-password", ExitStack()
        self.env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "tests",
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_DEFAULT_REGION": "us-east-1",
        }

    def __enter__(self):
        settings = {
            "MINIO_ROOT_USER": "tests",
            "MINIO_ROOT_PASSWORD": self.secret,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        command = [self.program, "server", "--quiet", f"--certs-dir={self.folder}/certs"]
        command += [f"--address=127.0.0.1:{self.port}", str(self.folder / "data")]
        self.folder.mkdir(exist_ok=True)
        self._stack.enter_context(running(command, self.folder / "log", settings))
        wait_until(lambda: listens(self.port), 60)
        return self

    def __exit__(self, *_):
        self._stack.close()

    @cached_property
    def files(self):
        import s3fs

        options = {"use_listings_cache": False, "skip_instance_cache": True}
        return s3fs.S3FileSystem(
            key="tests", secret=self.secret, endpoint_url=self.env["AWS_ENDPOINT_URL"], **options
        )

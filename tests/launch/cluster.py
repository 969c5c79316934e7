"""A real two-node SLURM cluster on loopback, with no systemd and no cgroups."""

import getpass
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

from tests.processes import ROOT, free_port, shell_environment, until

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "pkill")

_CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MailProg=/bin/true
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/slurmd-%n.pid
NodeName=one NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=1
NodeName=two NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=1
PartitionName=all Nodes=one,two Default=YES MaxTime=INFINITE State=UP
"""


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.environment = shell_environment(SLURM_CONF=str(folder / "slurm.conf"), TIVGAN_HOME=str(ROOT))
        self.environment |= {"OMP_NUM_THREADS": "1"}

    def run(self, *command):
        result = subprocess.run(
            list(map(str, command)), env=self.environment, cwd=self.folder, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def submit(self, script, *arguments, options=()):
        self.environment["TIVGAN_PORT"] = str(free_port())
        return self.run("sbatch", "--parsable", *options, ROOT / "launch" / script, *arguments)

    def field(self, job, name):
        return dict(part.partition("=")[::2] for part in self.run("scontrol", "show", "job", job).split())[name]

    def output(self, job):
        return "".join(path.read_text() for path in self.folder.glob(f"slurm-{job}[._]*"))

    def wait(self, job):
        """Until the job has left the queue. SLURM holds a requeued job back for two minutes, unless told not to."""

        def gone():
            states = self.run("squeue", "--noheader", "--jobs", job, "--format", "%T %r")
            if states == "PENDING BeginTime":
                time.sleep(1.1)  # slurmd refuses a job that restarts within the second in which it was stopped.
                self.run("scontrol", "update", f"JobId={job}", "StartTime=now")
            return not states

        until(gone, 240, pause=0.5)
        return self.field(job, "JobState"), int(self.field(job, "Restarts"))


@contextmanager
def running_cluster(folder):
    cluster, host = Cluster(folder), socket.gethostname().partition(".")[0]
    ports = [free_port() for _ in range(3)]
    (folder / "slurm.conf").write_text(_CONFIG.format(folder=folder, host=host, user=getpass.getuser(), ports=ports))
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    with ExitStack() as stack:

        def start(*command):
            log = stack.enter_context((folder / "daemons.log").open("a"))
            daemon = stack.enter_context(subprocess.Popen(command, env=cluster.environment, stdout=log, stderr=log))
            stack.callback(daemon.terminate)

        files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "--foreground", "--force", *(f"--{flag}={folder}/munge.{end}" for flag, end in files.items()))
        until((folder / "munge.socket").exists)
        start("slurmctld", "-D", "-c")
        start("slurmd", "-D", "-N", "one")
        start("slurmd", "-D", "-N", "two")
        until(lambda: cluster.run("sinfo", "--noheader", "--format", "%D %T") == "2 idle", pause=0.5)
        stack.callback(cluster.run, "scancel", "--partition", "all")
        yield cluster

"""A SLURM cluster of one node."""

import socket
from contextlib import contextmanager

from tests.services.processes import Processes, free_ports, give_up, is_loopback, require, require_root

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
# A requeued job is held back until its credential has expired.
AuthInfo=socket={folder}/munge.sock,cred_expire=5
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr={address} CPUs=8 RealMemory=32000
PartitionName=test Nodes=ALL Default=YES
"""


@contextmanager
def slurm_cluster(folder):
    """Give the `Processes` whose commands reach it."""
    require("mungekey", "munged", "slurmctld", "slurmd", "sbatch")
    require_root()
    host = socket.gethostname().partition(".")[0]
    address = socket.gethostbyname(host)
    if not is_loopback(address):
        give_up(f"SLURM would listen on {address}, the address of this machine's name")
    (folder / "spool").mkdir()
    configuration = folder / "slurm.conf"
    configuration.write_text(CONFIGURATION.format(host=host, address=address, ports=free_ports(2), folder=folder))

    with Processes(folder, SLURM_CONF=str(configuration)) as processes:
        processes.call("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        munge = processes.start(
            "munged", "--foreground", f"--socket={folder}/munge.sock", f"--origin={address}", *files
        )
        processes.wait_for((folder / "munge.sock").exists, munge)
        daemons = [processes.start(daemon, "-D") for daemon in ("slurmctld", "slurmd")]
        processes.wait_for(lambda: "idle" in processes.call("sinfo", check=False), *daemons)
        try:
            yield processes
        finally:
            # Jobs are not the daemons' children, and would outlive them.
            processes.call("scancel", "--me", "--full", "--signal=KILL", check=False)
            processes.call("scancel", "--me", check=False)
            processes.wait_for(lambda: not processes.call("squeue", "--noheader"), *daemons)

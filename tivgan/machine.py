"""What this process may use of the machine."""

import os

import psutil


def usable_cores() -> int:
    """Cores that this process is allowed on, which under SLURM is fewer than the node has."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, psutil.cpu_count(logical=False) or allowed)

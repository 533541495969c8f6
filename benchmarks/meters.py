"""Measuring another process from outside, so that the measuring costs it nothing."""

import sys
import time

import psutil

from tests.harness import until


def cpu_secs(pid):
    """User and system time of all the process's threads."""
    if sys.platform == "linux":  # /proc counts in steps of 10 ms; this is the id that clock_getcpuclockid(3) gives
        return time.clock_gettime(~pid << 3 | 2)
    return sum(psutil.Process(pid).cpu_times()[:2])


def cpu_at_rest(pid):
    """Its CPU time at the next moment when it does nothing, so that no piece of work is counted by half."""

    def resting():
        before = cpu_secs(pid)
        time.sleep(0.05)
        return before if cpu_secs(pid) == before else None

    return until(resting, "the server to rest")


def megabytes(pid):
    """Resident memory, shared libraries included."""
    return psutil.Process(pid).memory_info().rss / 1e6


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began

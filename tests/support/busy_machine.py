"""Threads contend only while they run side by side, which other work on the machine can prevent."""

import os
import time
from pathlib import Path

import pytest


def _unclaimed_seconds():
    """CPU time so far that was idle or used by our children: what other work has left to us."""
    ours = {f"cpu{cpu}" for cpu in os.sched_getaffinity(0)}
    rows = map(str.split, Path("/proc/stat").read_text().splitlines())
    idle = sum(int(row[4]) + int(row[5]) for row in rows if row[0] in ours)
    return idle / os.sysconf("SC_CLK_TCK") + sum(os.times()[2:4])


def record_on_two_cpus(memprof, command, *args):
    """The JSON report of one run. If other work left it fewer than two CPUs, the test is skipped.

    That is decided without a look at the report.
    """
    began, unclaimed = time.monotonic(), _unclaimed_seconds()
    report = memprof.json(command, *args)
    free = (_unclaimed_seconds() - unclaimed) / (time.monotonic() - began)
    if free < 1.6:
        pytest.skip(f"other work left only {free:.1f} CPUs free")
    return report

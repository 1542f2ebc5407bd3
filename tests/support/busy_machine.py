"""Repeats a run that other work on the machine kept from having two CPUs.

Threads contend only while they run side by side, so such a run can show no contention.
"""

import os
import time
from pathlib import Path

PATIENCE = 20  # seconds


def _unclaimed_seconds():
    """CPU time so far that was idle or used by our children: what other work has left to us."""
    ours = {f"cpu{cpu}" for cpu in os.sched_getaffinity(0)}
    rows = map(str.split, Path("/proc/stat").read_text().splitlines())
    idle = sum(int(row[4]) + int(row[5]) for row in rows if row[0] in ours)
    return idle / os.sysconf("SC_CLK_TCK") + sum(os.times()[2:4])


def attempts(count):
    """Like range(count), but an attempt that had fewer than two CPUs free does not count."""
    deadline = time.monotonic() + PATIENCE
    while count:
        began, unclaimed = time.monotonic(), _unclaimed_seconds()
        yield
        now = time.monotonic()
        count -= now > deadline or _unclaimed_seconds() - unclaimed > 1.8 * (now - began)

"""Each example shows the bug that it describes, and its fixed twin shows none."""

import os

import pytest

from catalog import ran_side_by_side
from support.busy_machine import record_on_two_cpus
from support.reports import findings, verdicts
from support.runner import PINNING, ROOT

EXAMPLES = {"net_stats.c": "false-sharing", "monte_carlo.c": "true-sharing",
            "worker_pool.cpp": "false-sharing"}

pytestmark = [pytest.mark.alone,
              pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")]


@pytest.mark.parametrize("source", EXAMPLES)
def test_example(memprof, program, source, plain_build):
    report = record_on_two_cpus(memprof, "c2c", "--", program(ROOT / "examples" / source, PINNING))
    assert set(verdicts(report)) == {EXAMPLES[source]}
    assert any((use["srcline"] or "").startswith(source + ":")
               for use in findings(report)[0]["accesses"])


@pytest.mark.parametrize("source", EXAMPLES)
def test_fixed_twin(memprof, program, source, plain_build):
    twin = program(ROOT / "examples" / source.replace(".", "_fixed."), PINNING)
    report = record_on_two_cpus(memprof, "c2c", "--", twin)
    assert ran_side_by_side(report) and verdicts(report) == []

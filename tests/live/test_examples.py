"""Each example shows the bug that it describes, and its fixed twin shows none."""

import os

import pytest

from support.busy_machine import attempts
from support.reports import findings, verdicts
from support.runner import ROOT

EXAMPLES = {"net_stats.c": "false-sharing", "monte_carlo.c": "true-sharing",
            "worker_pool.cpp": "false-sharing"}

pytestmark = [pytest.mark.alone,
              pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")]


def first_run_with_findings(memprof, binary):
    """The examples do not pin their threads, so now and then two rivals share a core throughout."""
    for _ in attempts(3):
        report = memprof.json("c2c", "--", binary)
        if findings(report):
            break
    return report


@pytest.mark.parametrize("source", EXAMPLES)
def test_example(memprof, program, source, plain_build):
    report = first_run_with_findings(memprof, program(ROOT / "examples" / source))
    assert set(verdicts(report)) == {EXAMPLES[source]}
    assert any((use["srcline"] or "").startswith(source + ":")
               for use in findings(report)[0]["accesses"])


@pytest.mark.parametrize("source", EXAMPLES)
def test_fixed_twin(memprof, program, source, plain_build):
    report = memprof.json("c2c", "--", program(ROOT / "examples" / source.replace(".", "_fixed.")))
    assert report["recording"]["samples"] > 0 and verdicts(report) == []

"""memprof topology, of this machine and of a recorded one."""

import os
from pathlib import Path

import pytest

from support.reports import words


def test_topology_agrees_with_sysfs(memprof):
    cpu = min(os.sched_getaffinity(0))
    expected = {(int((at / "level").read_text()), int((at / "size").read_text()[:-2]) << 10,
                 (at / "shared_cpu_list").read_text().strip())
                for at in Path(f"/sys/devices/system/cpu/cpu{cpu}/cache").glob("index*")
                if (at / "type").read_text() != "Instruction\n"}
    if not expected:
        pytest.skip("the kernel lists no caches")
    here = memprof.json("topology")
    assert expected <= {(cache["level"], cache["bytes"], cache["cpus"]) for cache in here["caches"]}
    memprof("record", "--", "true")
    assert memprof.json("topology", "-i", "memprof.data")["caches"] == here["caches"]


def test_topology_of_another_machine(memprof, recordings):
    text = words(memprof("topology", "-i",
                         recordings / "mem" / "ldlat_skylake_sp_2node_5.17.perf.data").stdout)
    assert "112 CPUs online, on 56 cores in 2 sockets" in text and "1 94 GiB 28-55,84-111" in text

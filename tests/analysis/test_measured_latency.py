"""The overview, annotate and topology."""

import csv
import io
import math
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from perffile import HEAP, LOAD_L1, LOAD_RAM, MEMORY_FIELDS, STORE_L1, TEXT, Event, PerfFile
from reports import run_perf
from runner import ROOT

PEBS = ["c2c_coffeelake_false_sharing_6.8", "c2c_coffeelake_fixed_6.8",
        "c2c_coffeelake_callchain_b_6.8", "ldlat_skylake_sp_2node_5.17",
        "mem_ivybridge_4node_a_4.4", "mem_ivybridge_2node_c4986_rhel6"]
TLB_MISS = 4 << 26
STORES = Event("cpu/mem-stores/P", config=0x82d0)


def words(text):
    return " ".join(text.split())


def fits_the_page(text):
    return max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize("name", PEBS)
def test_percentiles_equal_those_of_perfs_dump(memprof, recordings, newer_perf, tmp_path, name):
    path = recordings / "mem" / f"{name}.perf.data"
    dump = run_perf("script", "-f", "-i", path, "-F", "event,data_src,weight", directory=tmp_path,
                    perf=newer_perf).stdout
    expected = defaultdict(list)
    for line in dump.splitlines():
        if "OP LOAD" in line:
            expected[re.search(r"LVL ([^|]*)", line)[1].strip()].append(int(line.split()[-1]))
    figures = []
    for weights in map(sorted, expected.values()):
        if any(weights):
            ranks = [weights[math.ceil(len(weights) * p / 100) - 1] for p in (50, 90, 99)]
            figures.append((len(weights), sum(weights), *ranks, round(sum(weights) / len(weights))))
    rows = [row for row in memprof.json("report", "-i", path)["rows"] if row["mean"]]
    assert figures and sorted(figures) == sorted(
        (row["samples"], row["weight"], row["p50"], row["p90"], row["p99"], round(row["mean"]))
        for row in rows)
    assert fits_the_page(memprof("report", "-i", path).stdout)


@pytest.fixture
def loads_and_stores(tmp_path):
    file = PerfFile([Event(), STORES]).process()
    for weight in range(1, 101):
        file.sample(data_src=LOAD_RAM, weight=weight * 10)
        file.sample(event=1, data_src=STORE_L1)
    return file.write(tmp_path / "perf.data")


def test_stores_stay_out_of_the_loads_latency(memprof, loads_and_stores):
    loads, stores = memprof.json("report", "-i", loads_and_stores)["rows"]
    assert [loads[name] for name in ("share", "mean", "p50", "p90", "p99")] == [
        1, 505, 500, 900, 990]
    assert {bucket["from"]: bucket["samples"] for bucket in loads["histogram"]} == {
        8: 1, 16: 2, 32: 3, 64: 6, 128: 13, 256: 26, 512: 49}
    assert (stores["share"], stores["mean"], stores["p50"]) == (1, None, None)


def test_text_and_csv_give_the_same_figures(memprof, loads_and_stores):
    text = words(memprof("report", "-i", loads_and_stores).stdout)
    assert "100% 100 505 500 900 990 RAM hit" in text
    assert "RAM hit 1 2 3 6 13 26 49" in text
    rows = list(csv.DictReader(io.StringIO(
        memprof("report", "-i", loads_and_stores, "--format", "csv").stdout)))
    assert [(row["part"], row["mean"], row["p99"]) for row in rows] == [
        (part, *figures) for part in ("level", "object", "code", "tlb_miss")
        for figures in (("505", "990"), ("", ""))]


@pytest.mark.parametrize("misses, page, hint", [(40, 4096, True), (40, 2 << 20, False),
                                                (2, 4096, False)])
def test_huge_page_hint(memprof, tmp_path, misses, page, hint):
    file = PerfFile([Event(fields=(*MEMORY_FIELDS, "data_page_size"))]).process()
    for number in range(60):
        file.sample(data_src=LOAD_RAM | TLB_MISS if number < misses else LOAD_L1,
                    weight=900 if number < misses else 40, data_page_size=page)
    text = memprof("report", "-i", file.write(tmp_path / "perf.data")).stdout
    assert f"TLB misses on {'4K' if page == 4096 else '2M'} pages: {misses} samples" in text
    assert ("MADV_HUGEPAGE" in text) == hint


@pytest.mark.parametrize("name, note", [("ldlat_skylake_sp_2node_5.17", True),
                                        ("mem_ivybridge_2node_c4986_rhel6", False)])
def test_ldlat_note(memprof, recordings, name, note):
    text = words(memprof("report", "-i", recordings / "mem" / f"{name}.perf.data").stdout)
    assert ("ldlat)" in text) == note and ("slower than 64 cycles" in text) == note


@pytest.fixture
def counting(memprof, program, tmp_path):
    """Hardware samples on count_rx's increment: 3 of 4 parts of load latency, 1 of 4 stores."""
    binary = program(ROOT / "examples" / "net_stats.c", "-no-pie")
    listing = subprocess.run(["objdump", "-d", "--disassemble=count_rx", binary], check=True,
                             capture_output=True, text=True).stdout
    ip, data = (int(word, 16) for word in
                re.search(r"(\w+):.*\tlock add.*# (\w+) <stats>", listing).groups())
    file = PerfFile([Event(), STORES])
    file.comm("net_stats", exec=True)
    file.mmap(TEXT, 0x10000, str(binary), code=True)
    file.sample(ip=ip, addr=data, data_src=LOAD_RAM, weight=300)
    file.sample(ip=1, addr=HEAP, weight=100)
    for at in (ip, 1, 1, 1):
        file.sample(event=1, ip=at, addr=data, data_src=STORE_L1)
    file.write(tmp_path / "perf.data")
    return ip


def test_annotate(memprof, counting):
    listing = memprof.json("annotate", "count_rx")["instructions"]
    line, = (line for line in listing if line["samples"])
    assert int(line["address"], 16) == counting and line["source"] == "stats.rx_packets++;"
    assert (line["share"], line["store_share"], line["mean_latency"]) == (0.75, 0.25, 300)
    assert line["data"] == "stats.rx_packets" and "RAM" in line["mem"]
    assert re.fullmatch(r"lock addq \$0x1, 0x[1-9a-f][0-9a-f]*\(%rip\) <stats>",
                        line["instruction"])
    target, = (line["address"] for line in listing if line["jumped_to"])
    assert f"jnz {target}" in [line["instruction"] for line in listing]


def test_annotate_text_defaults_to_the_costliest_function(memprof, counting):
    text = memprof("annotate").stdout
    assert f"75% 25% 2 300 > {counting:x} lock addq" in words(text) and fits_the_page(text)


def test_annotate_names_what_was_sampled_instead(memprof, counting):
    assert "count_rx" in memprof("annotate", "count_tx", status=1).stderr


@pytest.mark.parametrize("flag", ["-fplt", "-fno-plt", "-Wl,-z,ibtplt"])
def test_annotate_names_calls_to_libraries(memprof, program, tmp_path, flag):
    binary = program(ROOT / "examples" / "net_stats.c", "-no-pie", flag)
    symbols = subprocess.run(["nm", binary], check=True, capture_output=True, text=True).stdout
    file = PerfFile()
    file.mmap(TEXT, 0x10000, str(binary), code=True)
    file.sample(ip=int(re.search(r"(\w+) T main", symbols)[1], 16))
    file.write(tmp_path / "perf.data")
    assert len(re.findall(r"call .* <pthread_create>", memprof("annotate", "main").stdout)) == 2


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

"""The overview that memprof report gives of hardware samples: latencies by level, and hints."""

import csv
import io
import math
import re
from collections import defaultdict

import pytest

from support.recordings.perffile import (LOAD_L1, LOAD_RAM, MEMORY_FIELDS, STORE_L1, TLB_MISS,
                                         Event, PerfFile)
from support.reports import fits_the_page, run_perf, words

PEBS = ["c2c_coffeelake_false_sharing_6.8", "c2c_coffeelake_fixed_6.8",
        "c2c_coffeelake_callchain_b_6.8", "ldlat_skylake_sp_2node_5.17",
        "mem_ivybridge_4node_a_4.4", "mem_ivybridge_2node_c4986_rhel6"]
STORES = Event("cpu/mem-stores/P", config=0x82d0)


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
        (part, *figures) for part in ("level", "object", "code", "tlb_miss", "member")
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

"""Data sources, weights and the container, on files built for each kind of hardware."""

import random
from collections import Counter

import pytest

from support.recordings.perffile import (FIELD_BITS, HEAP, LOAD_HITM, LOAD_L1, LOAD_RAM, LOCKED,
                                         MEMORY_BLOCK, MEMORY_FIELDS, STORE_L1, Event, PerfFile)
from support.reports import perf_tally, tally

STRUCT_FIELDS = (*(name for name in MEMORY_FIELDS if name != "weight"), "weight_struct")


def one_sample(tmp_path, data_src, cpu="intel"):
    file = PerfFile(cpu=cpu).process()
    file.sample(data_src=data_src, weight=50)
    return file.write(tmp_path / "perf.data")


@pytest.mark.parametrize("cpu, data_src, mem, snoop, transfer", [
    ("intel", 0x200100142, "L1 hit", "None", None),
    ("intel", 0x3600800042, "Remote Any cache hit", "HitM", "remote_hitm"),
    ("intel", 0x7600000042, "Remote Any cache hit", "Fwd", None),
    ("intel", 0x600800882, "L3 miss", "HitM", "local_hitm"),
    ("amd", 0x81600808842, "core, same node Any cache hit", "HitM", "local_hitm"),
    ("amd", 0x83600808042, "Remote core, same node Any cache hit", "HitM", "local_hitm"),
    ("power", 0x82400800442, "Remote core, same node L2 hit", "HitM", "local_hitm"),
    ("arm", 0xbe00000022, "N/A", "Peer", "peer"),
    ("intel", 0xa00100042, "L2 MHB hit", "None", None),
    ("intel", 0x808042, "Remote Cache (1 hop) hit", "HitM", "remote_hitm"),
])
def test_a_load_is_named_and_counted_once(memprof, tmp_path, cpu, data_src, mem, snoop, transfer):
    path = one_sample(tmp_path, data_src, cpu)
    assert tally(memprof, path, "mem,snoop") == {(mem, snoop): 1}
    totals = memprof.json("c2c", "-i", path)["totals"]
    assert totals["loads"] == sum(totals["load_levels"].values()) == 1
    for counter in ("local_hitm", "remote_hitm", "peer"):
        assert totals[counter] == (counter == transfer)


@pytest.mark.parametrize("key, data_src, text", [
    ("op", STORE_L1, "STORE"),
    ("locked", LOAD_L1 | LOCKED, "Yes"),
    ("locked", LOAD_L1, "No"),
    ("tlb", LOAD_L1 | 0x1a << 26, "L1 or L2 hit"),
    ("tlb", LOAD_L1 | 0x24 << 26, "Walker miss"),
    ("blocked", LOAD_L1 | 6 << 40, "Data Addr"),
    ("region", LOAD_L1 | 7 << 46, "MMIO"),
    ("region", LOAD_L1 | 11 << 46, "Memory region 3"),
    ("mem", 0x42 | 13 << 33 | 1 << 37 | 3 << 43, "Remote socket, same board RAM hit"),
    ("mem", 0x42 | 9 << 33, "CXL hit"),
    ("mem", 0x5080021, "N/A"),
    ("mem", 0x1e05080021, "N/A"),
    ("mem", 0, "N/A"),
])
def test_field_wording(memprof, tmp_path, key, data_src, text):
    assert tally(memprof, one_sample(tmp_path, data_src), key) == {text: 1}


@pytest.mark.parametrize("seed", range(3))
def test_any_data_source_is_counted_once(memprof, tmp_path, seed):
    generator, file = random.Random(seed), PerfFile().process()
    sources = [generator.getrandbits(59) << 5 | 2 for _ in range(1000)]
    for source in sources:
        file.sample(data_src=source, weight=1)
    path = file.write(tmp_path / "perf.data")
    totals = memprof.json("c2c", "-i", path)["totals"]
    assert totals["loads"] == sum(totals["load_levels"].values()) == len(sources)
    assert totals["local_hitm"] + totals["remote_hitm"] == sum(s >> 23 & 1 for s in sources)
    assert sum(tally(memprof, path, "mem,snoop,tlb,blocked,region").values()) == len(sources)


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("fields", [MEMORY_FIELDS, STRUCT_FIELDS], ids=["plain", "struct"])
def test_both_forms_of_weight(memprof, tmp_path, fields, big_endian):
    file = PerfFile([Event(fields=fields)], big_endian=big_endian).process()
    file.sample(data_src=LOAD_RAM, weight=70_000, weight_struct=(70_000, 9, 3))
    file.sample(data_src=LOAD_L1, weight=30_000, weight_struct=(30_000, 8, 2))
    rows = memprof.json("report", "-i", file.write(tmp_path / "f"), "--sort", "mem")["rows"]
    assert [(row["mem"], row["weight"], row["share"]) for row in rows] == [
        ("RAM hit", 70_000, 0.7), ("L1 hit", 30_000, 0.3)]


def test_nodes_come_from_the_file(memprof, tmp_path):
    file = PerfFile([Event(fields=(*MEMORY_FIELDS, "phys_addr"))], nodes=[[0, 2], [1, 3]],
                    blocks=[[0, 1, 70], [2, 69]]).process()
    for page, (cpu, physical) in enumerate([
            (0, 2 * MEMORY_BLOCK - 8), (1, 70 * MEMORY_BLOCK), (2, 2 * MEMORY_BLOCK),
            (2, 69 * MEMORY_BLOCK), (3, 5 * MEMORY_BLOCK), (3, 0)]):
        file.sample(cpu=cpu, addr=HEAP + 4096 * page, phys_addr=physical, weight=1)
    assert tally(memprof, file.write(tmp_path / "f"), "node,data_node") == {
        ("0", "0"): 1, ("1", "0"): 1, ("0", "1"): 2, ("1", "N/A"): 2}


@pytest.mark.parametrize("big_endian", [False, True], ids=["little", "big"])
@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("attr_size", [104, 128, 144, 256])
def test_container_forms(memprof, tmp_path, attr_size, pipe, big_endian):
    stores = Event("cpu/mem-stores/P", [name for name in FIELD_BITS if name != "weight"], 4, 0x82d0)
    file = PerfFile([Event(), stores], attr_size=attr_size, pipe=pipe,
                    big_endian=big_endian).process()
    file.sample(tid=101, cpu=1, data_src=LOAD_HITM, weight=90)
    file.finish_round()
    file.lost(5)
    file.sample(1, tid=102, cpu=3, addr=HEAP + 72, data_src=STORE_L1, callchain=[1, 2], raw=b"abc",
                branch_stack=[(1, 2, 0)], regs_user=[1, 2, 3], stack_user=bytes(24), aux=bytes(8))
    source = "-" if pipe else file.write(tmp_path / "f")
    report = memprof.json("report", "-i", source, "--sort", "pid,cpu,op,dcacheline",
                          input=bytes(file))
    assert report["recording"]["lost"] == 5
    assert {row["event"]: (row["pid"], row["cpu"], row["op"], row["dcacheline"])
            for row in report["rows"]} == {
        Event.name: ("101:program", "1", "LOAD", hex(HEAP)),
        stores.name: ("102:program", "3", "STORE", hex(HEAP + 64))}


@pytest.mark.parametrize("key", ["pid", "comm", "dso", "cpu", "snoop", "tlb", "locked"])
def test_keys_agree_with_perf(memprof, tmp_path, key):
    generator, file = random.Random(1), PerfFile().process(100, "one").process(200, "two")
    for _ in range(300):
        pid = generator.choice([100, 200])
        source = (generator.choice([LOAD_L1, LOAD_HITM, LOAD_RAM]) | generator.choice([0, LOCKED])
                  | generator.choice([0x0a, 0x1a, 0x14]) << 26)
        file.sample(pid=pid, tid=pid + generator.randrange(4), cpu=generator.randrange(4),
                    data_src=source, weight=generator.randrange(1, 500))
    path = file.write(tmp_path / "perf.data")
    expected = perf_tally(path, key, tmp_path)
    if key == "cpu":
        expected = Counter({str(int(cpu)): count for cpu, count in expected.items()})
    assert sum(expected.values()) == 300
    assert tally(memprof, path, key) == expected

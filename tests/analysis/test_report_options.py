"""The options of memprof report and memprof script that cannot be compared with perf."""

import csv
import json
import platform
import struct
import subprocess

import pytest

from support.recordings.perffile import (GUEST_KERNEL, GUEST_USER, HEAP, KERNEL, LOAD_HITM, LOAD_L1,
                                         LOAD_RAM, MEMORY_FIELDS, STORE_L1, TEXT, USER, Event,
                                         PerfFile)
from support.reports import tally

HOSTILE = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", 'a,"b"', "a;=b", "two\nlines", "\x1b[2J"]


@pytest.fixture
def path(tmp_path):
    file = PerfFile().process()
    for source, weight, mode in ((LOAD_L1 | 0x0a << 26, 10, USER), (LOAD_HITM, 20, KERNEL),
                                 (LOAD_RAM | 0x24 << 26, 30, GUEST_USER),
                                 (STORE_L1, 40, GUEST_KERNEL)):
        file.sample(misc=mode, data_src=source, weight=weight, period=weight + 1)
    return file.write(tmp_path / "perf.data")


@pytest.fixture
def hostile(tmp_path):
    file = PerfFile([Event("=event")]).process(threads=0)
    for tid, name in enumerate(HOSTILE, 101):
        file.comm(name, tid=tid)
        file.sample(tid=tid, weight=200 - tid)
    return file.write(tmp_path / "hostile.data")


@pytest.fixture
def bare(tmp_path):
    file = PerfFile([Event("cycles", ("ip", "tid"), 0, 0)]).process()
    file.sample()
    return file.write(tmp_path / "bare.data")


def table(memprof, *args):
    return list(csv.reader(memprof(*args, "--format", "csv").stdout.splitlines()))


def test_breakdowns_and_modes(memprof, path):
    row, = memprof.json("report", "-i", path, "-s", "comm", "-F", "op,cache,memory,snoop,dtlb,per,"
                        "overhead_us,overhead_sys,overhead_guest_us,overhead_guest_sys")["rows"]
    assert {name[:-7]: {part: share for part, share in parts.items() if share}
            for name, parts in row.items() if name.endswith("_shares")} == dict(
        op=dict(Load=0.6, Store=0.4), cache=dict(L1=0.5, L3=0.2, Other=0.3),
        memory=dict(RAM=0.3, Other=0.7), snoop=dict(HitM=0.2, Other=0.8),
        dtlb={"L1-Hit": 0.1, "Miss": 0.3, "Other": 0.6})
    assert [row[f"overhead_{mode}"] for mode in ("us", "sys", "guest_us", "guest_sys")] == [
        0.1, 0.2, 0.3, 0.4]
    assert row["period"] == 104


@pytest.mark.parametrize("options, titles", [
    (["-s", "weight"], "share samples weight weight_key"),
    (["-s", "+cpu"], "share samples weight comm dso symbol cpu"),
    (["-F", "+period,cpu"], "overhead sample period comm dso symbol cpu"),
    (["-F", "over,sam,sym,mem"], "overhead sample symbol mem"),
    (["-s", "snoop", "--show-total-period"], "overhead sample period snoop"),
    (["-s", "cpu", "--show-cpu-utilization"], "overhead sample overhead_sys overhead_us cpu")])
def test_columns(memprof, path, options, titles):
    assert table(memprof, "report", "-i", path, *options)[0] == ["event", *titles.split()]


@pytest.mark.parametrize("command", [["report", "-s", "comm"], ["script", "-F", "event,comm"]])
def test_csv_keeps_hostile_names_as_text(memprof, hostile, command):
    rows = table(memprof, *command, "-i", hostile)[1:]
    assert {row[0] for row in rows} == {"'=event"}
    assert [row[-1] for row in rows] == ["'=1+1", "'+cmd", "'-2+3", "'@SUM(A1)", "' =1", 'a,"b"',
                                         "a;=b", "two\\x0alines", "\\x1b[2J"]


@pytest.mark.parametrize("option, separator", [("-x", ","), ("-t", ";"), ("-x", "\t")])
def test_separated_output_has_only_rows_and_comments(memprof, hostile, option, separator):
    text = memprof("report", "-i", hostile, "-s", "comm", option, separator, "--header").stdout
    rows = [line.split(separator) for line in text.splitlines() if not line.startswith("#")]
    assert [len(row) for row in rows] == [4] * len(HOSTILE)
    assert f"# share{separator}samples{separator}mean{separator}comm\n" in text


def test_the_header_stays_out_of_data(memprof, path):
    assert "GenuineIntel" in memprof("report", "-i", path, "--header").stdout
    assert "samples" not in memprof("report", "-i", path, "--header-only").stdout
    result = memprof("report", "-i", path, "--header", "--format", "json")
    assert json.loads(result.stdout) and "GenuineIntel" in result.stderr


@pytest.mark.parametrize("kind, expected", [("load", {"LOAD": 3}), ("store", {"STORE": 1})])
def test_filter_by_operation(memprof, path, kind, expected):
    assert tally(memprof, path, "op", "-t", kind) == expected


def test_a_filter_takes_names_with_commas_in_brackets(memprof, tmp_path):
    file, names = PerfFile().process(), ["f<a, b>", "g(x, y)", "operator<", "b>", "h"]
    for tid, name in enumerate(names, 101):
        file.comm(name, tid=tid)
        file.sample(tid=tid)
    chosen = ["f<a, b>", "g(x, y)", "operator<", "h"]
    assert list(tally(memprof, file.write(tmp_path / "perf.data"), "comm", "--comms",
                      ",".join(chosen))) == chosen


@pytest.mark.parametrize("key, remedy", [
    ("cpu", "--sample-cpu"), ("dcacheline", "-d"), ("mem", "perf mem record"), ("weight", "-W"),
    ("ins_lat", "instruction latencies"), ("phys_daddr", "--phys-data"), ("parent", "-g"),
    ("data_page_size", "--data-page-size"), ("code_page_size", "--code-page-size"),
    ("symbol_from", "-b"), ("transaction", "--transaction"), ("cgroup", "--all-cgroups"),
    ("cgroup_id", "--namespaces"), ("time", "-T"), ("trace", "-e"), ("cache", "perf mem record")])
def test_a_key_that_the_recording_cannot_feed(memprof, bare, key, remedy):
    warning = memprof("report", "-i", bare, "-s", key).stderr
    assert f"{key} says nothing" in warning and remedy in warning


def test_trace_reads_each_kind_of_field(memprof, tmp_path):
    fields = [("int common_pid", 0, 4, 1), ("short delta", 4, 2, 1), ("u8 tag[1 + 1]", 6, 2, 0),
              ("void * at", 8, 8, 0), ("char name[4]", 16, 4, 0), ("__rel_loc char[] to", 20, 4, 0),
              ("u64 beyond", 900, 8, 0)]
    text = ("\x17\x08Dtracing\nname: t\nID: 7\nformat:\n" + "".join(
        f"\tfield:{name};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n"
        for name, offset, size, signed in fields) + "\nprint fmt: \n").encode().ljust(1024, b"\0")
    file = PerfFile([Event("a:t", ("ip", "tid", "raw"), 2, 7)], pipe=True).process()
    file.record(66, struct.pack("<Q", len(text)))
    file.records.append(text)
    file.sample(raw=struct.pack("<ih2sQ4sHH3s", 1, -2, b"\x01\xab", 0x40, b"full", 0, 3, b"hi"))
    assert tally(memprof, file.write(tmp_path / "perf.data"), "trace") == {
        "delta=-2 tag=01ab at=0x40 name=full to=hi beyond=?": 1}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 code is decoded")
def test_ipc_counts_the_instructions_between_branches(memprof, tmp_path):
    (tmp_path / "loop.s").write_text(
        ".globl _start\n.type _start, @function\n_start: nop; nop; inc %eax; jnz _start; ret; nop\n"
        "jmp _start\n.size _start, . - _start\n")
    subprocess.run(["gcc", "-nostdlib", "-static", "-Wl,-N,-Ttext=0x800000,--build-id=none",
                    "loop.s", "-o", "loop"], cwd=tmp_path, check=True, capture_output=True)
    file, start = PerfFile([Event("cycles", ("ip", "tid", "branch_stack"), 0, 0)]), 0x800000
    file.mmap(start, 0x1000, str(tmp_path / "loop"), code=True,
              offset=(tmp_path / "loop").read_bytes().index(b"\x90\x90\xff\xc0"))
    # Four instructions in 2 cycles and in 3. The newest block passes a return, so it cannot be one.
    file.sample(branch_stack=[(start + end, start, cycles << 4)
                              for end, cycles in ((8, 50), (4, 2), (4, 3), (4, 70))])
    assert tally(memprof, file.write(tmp_path / "perf.data"), "symbol_to,ipc_lbr") == {
        ("_start", "1.60"): 4}


def test_timer_samples_say_nothing_of_the_tlb(memprof, program):
    result = memprof("report", "--engine", "soft", "--format", "json", "-s", "tlb_miss", "--",
                     program("callers.c", "-O0"))
    assert {row["tlb_miss"] for row in json.loads(result.stdout)["rows"]} == {"N/A"}
    assert "hardware --engine" in result.stderr


@pytest.mark.parametrize("args, hint", [
    (["report", "-s", "colour"], "dcacheline"), (["report", "-F", "+"], "dcacheline"),
    (["report", "--children", "--hierarchy"], "Leave out"), (["report", "--time", "2,1"], "START"),
    (["report", "-s", "parent", "--parent", "("], "regular expression"),
    (["script", "-F", "mispredict"], "callchain"), (["script", "-F", "ip,-ip"], "no field")])
def test_wrong_usage(memprof, path, args, hint):
    assert hint in memprof(*args, "-i", path, status=2).stderr


def test_script_in_every_format_and_in_time_order(memprof, tmp_path):
    file = PerfFile([Event(fields=(*MEMORY_FIELDS, "callchain"))]).process()
    for times in ((30, 10), (20, 50), (40, 60)):
        for time in times:
            file.sample(time=2 * 10**9 + time, addr=HEAP + time, callchain=[TEXT + 1, TEXT + 9])
        file.finish_round()
    options = ["script", "-i", file.write(tmp_path / "perf.data"), "-F", "tim,addr,mem,callchain"]
    chain, times = f"{1:#018x};{9:#018x}", range(10, 70, 10)
    expected = [dict(time=2 * 10**9 + time, addr=hex(HEAP + time), mem="L1 hit", callchain=chain)
                for time in times]
    assert list(map(json.loads, memprof(*options, "--format", "json").stdout.splitlines())) == (
        expected)
    assert table(memprof, *options) == [
        list(expected[0]), *([*map(str, row.values())] for row in expected)]
    assert [line.split() for line in memprof(*options).stdout.splitlines()] == [
        [f"2.{time:09}", hex(HEAP + time), "L1", "hit", chain] for time in times]


def test_script_adds_and_drops_fields(memprof, path):
    assert table(memprof, "script", "-i", path, "-F", "-phys_addr,-data_src,+sym")[0] == (
        "event time pid tid cpu ip addr weight symbol".split())


def test_script_gives_null_for_what_was_not_recorded(memprof, bare):
    result = memprof("script", "-i", bare, "--format", "json", "-F", "tid,cpu,local_weight,mem")
    assert json.loads(result.stdout) == dict(tid=100, cpu=None, local_weight=None, mem=None)
    assert "--sample-cpu" in result.stderr and "-W" in result.stderr
    assert "says nothing" not in memprof("script", "-i", bare).stderr

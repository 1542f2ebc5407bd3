"""Intel PT: a real run, stepped through and encoded, must decode to the branches that it took."""

import json
import platform
import re
import subprocess
from collections import namedtuple

import pytest

from support.recordings.perffile import HEAP, PID
from support.recordings.traces import (BRANCH, PASS_THROUGH, TRACE_FIELDS, TRUNCATED, TSC, Pt,
                                       pt_file)
from support.reports import run_perf, tally, verdicts

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="libipt is for x86")
PTWRITE = "aux/intel_pt_ptwrite_hybrid_6.1.perf.data"
Run = namedtuple("Run", "binary steps code at")


@pytest.fixture(scope="module")
def run(program):
    binary = program("flow.c", "-O1", "-static", "-nostdlib", "-no-pie", "-fno-pie", "-Wl,-e,start")
    stepped = subprocess.run([program("stepper.c"), binary], capture_output=True, text=True)
    if not stepped.stdout:
        pytest.skip("ptrace is not permitted here")
    listing = subprocess.check_output(["objdump", "-dw", binary], text=True)
    code = {
        int(at, 16): (len(raw.split()), name, "*" in rest)
        for at, raw, name, rest in re.findall(
            r"^ +(\w+):\t([^\t]+)\t(?:notrack )?(\w+)(.*)", listing, re.M
        )
    }
    labels = {name: int(at, 16) for at, name in re.findall(r"^(\w+) <(\w+)>:", listing, re.M)}
    return Run(binary, [int(line, 16) for line in stepped.stdout.split()], code, labels)


def begin(run, **options):
    file = pt_file(**options)
    file.comm("flow", exec=True)
    file.mmap(0x401000, 0x1000, str(run.binary), offset=0x1000, code=True)
    file.mmap(HEAP, 0x1000, "[heap]")
    for tid in (PID + 1, PID + 2):
        file.fork(PID, tid)
    file.start(PID)
    return file


def encode(run, clock, every=300):
    """The trace of the run, with a PSB+ now and then, and its branches as (from, to, flags)."""
    trace, returns = Pt().sync(clock()).enable(run.steps[0]), []
    branches = [(0, run.steps[0], "tr strt")]
    for ip, to in zip(run.steps, run.steps[1:] + [None]):
        size, name, indirect = run.code[ip]
        if name == "syscall":
            trace.disable()
            branches.append((ip, 0, "tr end syscall"))
            if to:
                trace.time(clock()).enable(to)
                branches.append((0, to, "tr strt"))
        elif name == "ret":
            trace.taken(True) if returns and returns.pop() == to else trace.tip(to)
            branches.append((ip, to, "return"))
        elif name in ("call", "jmp"):
            returns += [ip + size] * (name == "call")
            if indirect:
                trace.tip(to)
            branches.append((ip, to, name))
        elif name.startswith("j"):
            trace.taken(to != ip + size)
            branches += [(ip, to, "jcc")] * (to != ip + size)
        if (
            to
            and name == "ret"
            and len(trace.packets) - trace.packets.rfind(b"\x02\x82" * 8) > every
        ):
            trace.sync(clock(), to)
            returns = []
    return bytes(trace), branches


def rows(memprof, file, *options):
    path = file.write(memprof.directory / "pt.data") if hasattr(file, "write") else file
    output = memprof("script", "--format", "json", "-i", path, *options).stdout
    return [json.loads(line) for line in output.splitlines()]


def flow(found):
    return [(int(row["ip"] or "0", 16), int(row["addr"] or "0", 16), row["flags"]) for row in found]


@pytest.fixture
def traced(run, request):
    """The run's trace, in pieces that end within packets."""
    size = getattr(request, "param", 101)
    file = begin(run)
    packets, branches = encode(run, file.later)
    for start in range(0, len(packets), size):
        file.aux(packets[start:start + size])
    return file, branches


def test_the_branches_are_those_of_the_run(memprof, traced):
    file, branches = traced
    assert len(branches) > 500 and len({flags for *_, flags in branches}) == 6
    found = rows(memprof, file, "--itrace=be")
    assert flow(found) == branches
    assert {(row["event"], row["tid"]) for row in found} == {("branches", PID)}
    assert [row["time"] for row in found] == sorted(row["time"] for row in found)


def perf_branches(path, directory, *options):
    output = run_perf("script", "-f", "-i", path, *options, "-F", "hw:ip,addr", directory=directory)
    return [
        tuple(int(word, 16) for word in line.replace("=>", "").split())
        for line in output.stdout.splitlines()
    ]


@pytest.mark.parametrize("traced", [10**6], indirect=True)  # perf needs its packets whole
@pytest.mark.parametrize("letters", ["b", "c", "r", "cr"])
def test_perf_finds_the_same_branches(memprof, traced, tmp_path, letters):
    ours = flow(rows(memprof, traced[0], f"--itrace={letters}"))
    assert [branch[:2] for branch in ours] == perf_branches(
        "pt.data", tmp_path, f"--itrace={letters}"
    )
    assert ("jcc" in {flags for *_, flags in ours}) == (letters == "b")


def test_instructions_by_count_and_by_time(memprof, run, traced):
    for period in (1, 7):
        found = rows(memprof, traced[0], f"--itrace=i{period}i", "-F", "ip,period")
        assert [int(row["ip"], 16) for row in found] == run.steps[period - 1::period]
        assert {row["period"] for row in found} == {period}
    slices = [row["time"] // 50_000 for row in rows(memprof, traced[0], "--itrace=i50us")]
    assert len(slices) == len(set(slices)) > 2


def test_report_counts_calls_and_instructions(memprof, run, traced, tmp_path):
    path = traced[0].write(tmp_path / "pt.data")
    calls = tally(memprof, path, "symbol_from,symbol_to", "--itrace=c")
    assert calls["start", "choose"] == 40 and calls["start", "twice"] == 20
    assert sum(tally(memprof, path, "symbol", "--itrace", "i1i").values()) == len(run.steps)


def test_threads_follow_the_switches(memprof, run):
    file = begin(run)
    times = []

    def clock():
        """The kernel starts a thread's trace a moment before it reports the switch."""
        file.switch(PID + 2 - len(times) % 2, out=True)
        file.now += 10 * file.tick
        times.append(file.later())
        file.switch(PID + 2 - len(times) % 2)
        return times[-1]

    packets, _ = encode(run, clock, every=10**6)
    file.aux(packets)
    starts = [row for row in rows(memprof, file, "--itrace=b") if row["flags"] == "tr strt"]
    assert [(row["time"], row["tid"]) for row in starts] == [
        (time, PID + 1 + index % 2) for index, time in enumerate(times)
    ]


def test_a_thread_s_own_trace_without_timestamps(memprof, run):
    file = begin(run, config=PASS_THROUGH | BRANCH, per_cpu=False)
    packets, branches = encode(run, lambda: 2000)
    file.aux(packets, cpu=None, tid=PID + 2)
    found = rows(memprof, file, "--itrace=b")
    assert flow(found) == branches
    assert {(row["time"], row["cpu"], row["tid"]) for row in found} == {(None, None, PID + 2)}


def test_overlapping_snapshots_and_samples_give_each_branch_once(memprof, run):
    for in_samples in (False, True):
        file = begin(run, snapshots=not in_samples, fields=(*TRACE_FIELDS, "aux"))
        packets, branches = encode(run, file.later)
        for end in range(400, len(packets) + 400, 400):
            piece = packets[max(end - 700, 0):end]
            if in_samples:
                file.sample(aux=piece + bytes(-len(piece) % 8))
            else:
                file.aux(piece, offset=0)
        found = rows(memprof, file, "--itrace=be")
        assert flow(row for row in found if row["event"] != "intel_pt//u") == branches


@pytest.mark.parametrize("cause", ["gap", "bad packet"])
def test_decoding_resumes_and_makes_no_branch_up(memprof, run, cause):
    file = begin(run)
    packets, branches = encode(run, file.later, every=100)
    cut = packets.index(b"\x02\x82" * 8, 200)
    if cause == "gap":
        file.report(TRUNCATED, end=cut - 30)
        file.aux(packets[: cut - 30] + packets[cut - 9:])
    else:
        file.aux(packets[:cut] + b"\x02\xff" + packets[cut + 16:])
    found = flow(rows(memprof, file, "--itrace=be"))
    (error,) = [index for index, (*_, flags) in enumerate(found) if flags == cause]
    after = len(found) - error - 1
    assert found[:error] == branches[:error] and found[-after:] == branches[-after:]
    assert len(branches) - 200 < error + after < len(branches)
    losses = memprof.json("report", "-i", "pt.data", "--itrace=b")["recording"]["trace"]
    assert (losses["truncated"], losses["undecodable"]) == ((1, 0) if cause == "gap" else (0, 1))


def test_transactions_ptwrite_and_interrupts(memprof, run):
    file, at = begin(run), run.at
    trace = Pt().sync(file.later()).enable(at["rare"]).ptwrite(0xABC)
    trace.transaction(at["rare_begin"], inside=True).transaction(at["rare_commit"]).tip(
        at["rare_begin"]
    )
    trace.transaction(at["rare_begin"], inside=True).transaction(at["rare_commit"], aborted=True)
    trace.tip(at["rare_handler"]).tip(at["rare"]).fup(at["rare_log"]).disable()
    file.aux(bytes(trace))
    found = rows(memprof, file, "--itrace=bxwe")
    assert [(row["event"], *branch) for row, branch in zip(found, flow(found))] == [
        ("branches", 0, at["rare"], "tr strt"),
        ("ptwrite", at["rare_log"], 0, None),
        ("transactions", at["rare_begin"], 0, "tx begin"),
        ("transactions", at["rare_commit"], 0, "tx commit"),
        ("branches", at["rare_after"], at["rare_begin"], "jmp"),
        ("transactions", at["rare_begin"], 0, "tx begin"),
        ("branches", at["rare_commit"], at["rare_handler"], "tx abrt"),
        ("transactions", at["rare_commit"], at["rare_handler"], "tx abrt"),
        ("branches", at["rare_handler"], at["rare"], "jmp"),
        ("branches", at["rare_log"], 0, "tr end async"),
    ]
    assert [row["payload"] for row in found] == [None, "0xabc", *[None] * 8]


def test_power_events_and_overflows(memprof, run):
    file = begin(run, config=PASS_THROUGH | TSC)
    trace = Pt().sync(file.later()).raw(b"\x02\x03\x1d\0" * 2)
    trace.raw(b"\x02\xc2\x20\0\0\0\1\0\0\0\x02\x22\0\x21\x02\xe2").fup(run.at["rare"])
    trace.raw(b"\x02\xa2\x12\1\0\0\0\x02\xf3").time(file.later()).ptwrite(5)
    file.aux(bytes(trace))
    assert [
        (row["event"], row["payload"], row["flags"]) for row in rows(memprof, file, "--itrace=pwe")
    ] == [
        ("cbr", "0x1d", None),
        ("pwre", "0x2100", None),
        ("mwait", "0x100000020", None),
        ("exstop", None, None),
        ("pwrx", "0x112", None),
        ("trace-error", None, "overflow"),
        ("ptwrite", "0x5", None),
    ]


def test_payloads_survive_code_that_is_missing(memprof, run):
    file, at = begin(run), run.at
    trace = Pt().sync(file.later()).enable(at["rare"]).ptwrite(1)
    trace.transaction(at["rare_begin"], inside=True).transaction(at["rare_commit"]).tip(0x7000000)
    trace.taken(True).ptwrite(2).tip(0x7000100).ptwrite(3).taken(False)
    trace.sync(file.later(), at["rare"]).ptwrite(4).fup(at["rare_begin"]).disable()
    file.aux(bytes(trace))
    assert [
        (row["payload"] or row["flags"], row["ip"]) for row in rows(memprof, file, "--itrace=we")
    ] == [
        ("0x1", hex(at["rare_log"])),
        ("no code", "0x7000000"),
        ("0x2", None),
        ("0x3", None),
        ("0x4", hex(at["rare_log"])),
    ]
    assert "lacked the code 1 time" in memprof("script", "--itrace=w", "-i", "pt.data").stderr


def test_a_loop_that_needs_no_packets_ends(memprof, run):
    file = begin(run)
    file.aux(bytes(Pt().sync(file.later()).enable(run.at["rare_forever"]).taken(True)))
    assert [row["event"] for row in rows(memprof, file, "--itrace=e")] == ["trace-error"]


@pytest.mark.parametrize(
    "gap, op, expected",
    [(8, [], ["false-sharing"]), (0, ["Modify"], ["true-sharing"]), (8, ["load"], [])],
)
def test_payloads_as_addresses_feed_the_memory_reports(memprof, run, tmp_path, gap, op, expected):
    file, traces = begin(run, config=PASS_THROUGH | TSC), [Pt(), Pt()]
    for cpu in (0, 1):
        file.switch(PID + 1 + cpu, cpu)
        traces[cpu].sync(file.later())
    for turn in range(400):
        traces[turn % 2].time(file.later()).ptwrite(
            0x0C << 56 | HEAP + gap * (turn % 2), run.at["rare_log"]
        )
    for cpu in (0, 1):
        file.aux(bytes(traces[cpu]), cpu)
    path = file.write(tmp_path / "pt.data")
    assert verdicts(memprof.json("c2c", "-i", path, "--ptwrite-addr", *op)) == expected
    assert "as asked" in memprof("report", "-i", path, "--ptwrite-addr", *op).stderr


def perf_payloads(path, directory, *options):
    output = run_perf("script", "-f", "--ns", "-i", path, *options, directory=directory).stdout
    return [
        (int(tid), int(cpu), int(time.replace(".", "")), payload)
        for tid, cpu, time, payload in re.findall(
            r"(\d+) \[(\d+)\] +([\d.]+):.* ptwrite: .*payload: (\w+)", output
        )
    ]


def test_a_real_recording_gives_perf_s_payloads(memprof, recordings, tmp_path):
    expected = perf_payloads(recordings / PTWRITE, tmp_path, "--itrace=w")
    assert len(expected) == 11
    memprof("inject", "--itrace=w", "-i", recordings / PTWRITE, "-o", "plain.data")
    for found in rows(memprof, recordings / PTWRITE, "--itrace=w"), rows(memprof, "plain.data"):
        assert [(row["tid"], row["cpu"], row["time"], row["payload"]) for row in found] == expected
        assert {row["event"] for row in found} == {"ptwrite"}
    assert perf_payloads("plain.data", tmp_path) == expected


@pytest.mark.parametrize("name", ["intel_pt_4.14", "intel_pt_pipe_4.14"])
def test_inject_keeps_the_other_samples_of_a_real_recording(memprof, recordings, name):
    path = recordings / "aux" / f"{name}.perf.data"
    memprof("inject", "--itrace", "-i", path, "-o", "plain.data")
    found = rows(memprof, path, "--itrace", "-F", "+comm,dso")
    assert rows(memprof, "plain.data", "-F", "+comm,dso") == found
    assert {"cycles", "cbr", "trace-error"} <= {row["event"] for row in found}


def test_injected_branches_need_no_binary_and_perf_reads_them(memprof, traced, tmp_path):
    file, branches = traced
    memprof("inject", "--itrace=b", "-i", file.write(tmp_path / "pt.data"), "-o", "plain.data")
    assert flow(rows(memprof, "plain.data", "--symfs", tmp_path)) == branches
    assert perf_branches("plain.data", tmp_path) == [branch[:2] for branch in branches]


def test_a_trace_that_is_left_alone_is_mentioned(memprof, recordings):
    assert "--itrace" in memprof("script", "-i", recordings / PTWRITE).stderr
    assert "--itrace=b" in memprof("inject", "-i", recordings / PTWRITE, "-o", "x", status=2).stderr
    assert (
        "CoreSight"
        in memprof("report", "-i", recordings / "aux/cs_etm_simpleperf.perf.data").stderr
    )


@pytest.mark.parametrize(
    "typed", [["--itrace= b, e "], ["--itrace", "be"], ["--itrace=e", "--itrace=b"]]
)
def test_letters_as_people_type_them(memprof, traced, typed):
    assert flow(rows(memprof, traced[0], *typed)) == traced[1]


@pytest.mark.parametrize(
    "letters, cause",
    [
        ("z", "no letter 'z'"),
        ("W", "case counts"),
        ("i100", "a unit"),
        ("i" + "9" * 30 + "ms", "whole number"),
    ],
)
def test_wrong_letters(memprof, letters, cause):
    assert cause in memprof("script", f"--itrace={letters}", status=2).stderr

"""The causes and fixes of latency hotspots, on loops whose addresses are made up."""

import csv
import io
import platform
import random
import re
import subprocess

import pytest

from support.recordings.perffile import (LOAD_HITM, LOAD_L1, LOAD_RAM, MEMORY_FIELDS, PID, STORE_L1,
                                         TEXT, TLB_MISS, Event, PerfFile)
from support.recordings.walked_run import DATA, KIB, MIB, WalkedRun, scattered
from support.reports import actions, fits_the_page, words


def columns(rows, stride, width, unit=8):
    return lambda step: step % rows * stride + step // rows * unit % width


def tiles(step, side=32, stride=32 * KIB + 64):
    tile, inside = divmod(step, side * side)
    return (tile // 128 % 128 * side + inside % side) * stride + (tile % 128 * side
                                                                  + inside // side) * 8


def planes(step, depth=10, rows=1000, width=1000):
    """The innermost loop steps through planes, the next through rows, and the last along them."""
    return 8 * (step % depth * rows * width + step // depth % rows * width
                + step // depth // rows % width)


def probes(step):
    return scattered(step // 2, 256 * MIB, 16) + step % 2 * 16


def array(stride, size=256 * MIB):
    return lambda step: step % (size // stride) * stride


# name: the loop, options, and then the pattern, stride and fixes of its hotspot
SLOW = {
    "struct": (array(200), {}, "strided", 200, ["split-struct"]),
    "backward": (lambda step: 256 * MIB - array(200)(step), {}, "strided", 200, ["split-struct"]),
    "unrolled": (array(800), dict(beside=[200, 400, 600]), "strided", 200, ["split-struct"]),
    "filtered": (lambda step: array(200)(3 * step + scattered(step, 3, 1)), {},
                 "strided", 200, ["split-struct"]),
    "inner array": (lambda step: array(320)(step // 3) + step % 3 * 8, {},
                    "strided", 320, ["split-struct"]),
    "small struct": (array(32), dict(steps=900_000), "strided", 32, ["split-struct"]),
    "column": (columns(5000, 40_000, 40_000), {}, "strided", 40_000, ["interchange-loops"]),
    "aligned column": (columns(4096, 32 * KIB, 32 * KIB), {},
                       "strided", 32 * KIB, ["interchange-loops", "pad-stride"]),
    "planes": (planes, {}, "strided", 8_000_000, ["interchange-loops"]),
    "few rows": (columns(12, 4 * KIB, 2 * KIB), {}, "strided", 4 * KIB, ["pad-stride"]),
    "aligned arrays": (array(8, 64 * KIB), dict(beside=[i * MIB for i in range(1, 12)]),
                       "sequential", 8, ["pad-stride"]),
    "aligned headers": (lambda step: scattered(step, 200 * 4 * KIB, 4 * KIB), {},
                        "random", None, ["pad-stride"]),
    "table": (lambda step: scattered(step, 512 * MIB), {},
              "random", None, ["huge-pages", "prefetch"]),
    "probing": (probes, {}, "random", None, ["huge-pages", "prefetch"]),
    "search": (lambda step: (scattered(step // 20, 256 * MIB) & -(256 * MIB >> step % 20))
               + (128 * MIB >> step % 20), {}, "random", None, ["prefetch", "huge-pages"]),
    "list": (lambda step: scattered(step, 8 * MIB, 32), dict(links=15),
             "pointer-chase", None, ["flatten"]),
    "huge table": (lambda step: scattered(step, 512 * MIB), dict(page_size=2 * MIB),
                   "random", None, []),
    "stream": (array(8, 1024 * MIB), dict(steps=3_000_000), "sequential", 8, []),
}

FINE = {
    "slow stream": (array(8), {}),
    "cached stream": (array(8, 256 * KIB), dict(steps=3_000_000)),
    "cached struct": (array(200, 400 * KIB), {}),
    "whole struct": (array(64), dict(beside=range(8, 64, 8), steps=20_000)),
    "padded column": (columns(200, 4160, 1024), {}),
    "tiles": (tiles, dict(walks=24)),
    "tiles that no walk saw turn": (lambda step: (step % 64 + step // 10**6 * 8) * 4160
                                    + step // 64 % 4000, dict(walks=1)),
    "small table": (lambda step: scattered(step, 256 * KIB), {}),
    "small list": (lambda step: scattered(step, 32 * KIB, 32), dict(links=15)),
    "window": (lambda step: step + scattered(step, 32 * KIB), {}),
    "matches": (lambda step: step - step % 8 * 1000 - scattered(step, 900, 1) + 32 * KIB, {}),
    "buckets": (lambda step: scattered(step, 16, 1) * (9 * MIB + 64) + step // 16 * 8 % (8 * MIB),
                {}),
    "one word": (lambda step: 0, {}),
    "first touch": (lambda step: step * 200, dict(steps=2000, op=STORE_L1)),
}


def hotspots_of(memprof, tmp_path, run):
    return memprof.json("report", "-i", run.write(tmp_path / "run.data"))["hotspots"]


@pytest.mark.parametrize("name", SLOW)
def test_cause(memprof, tmp_path, name):
    loop, options, *expected = SLOW[name]
    for seed in range(2):
        found, = hotspots_of(memprof, tmp_path, WalkedRun(seed).loop(loop, **options))
        assert [found["pattern"], found["stride"], actions(found)] == expected


@pytest.mark.parametrize("name", FINE)
def test_busy_code_gets_no_advice(memprof, tmp_path, name):
    loop, options = FINE[name]
    for seed in range(2):
        assert hotspots_of(memprof, tmp_path, WalkedRun(seed).loop(loop, **options)) == []


def test_figures_of_seeded_structs(memprof, tmp_path):
    for seed in range(6):
        choose = random.Random(seed)
        stride, size = choose.randrange(3, 8) * 64, choose.randrange(16, 400) * MIB
        beside = choose.sample(range(8, 64, 8), choose.randrange(3))
        run = WalkedRun(seed).loop(array(stride, size), steps=size // stride * 5 // 13,
                                   beside=beside).compute(100)
        found, = hotspots_of(memprof, tmp_path, run)
        assert (found["stride"], found["line_use"]) == (stride, (1 + len(beside)) / 8)
        assert (found["share"], found["seconds"]) == (0.75, 0.6)
        assert found["working_set"] == pytest.approx(size, rel=0.1)


def test_a_stream_is_called_bandwidth_with_its_speed(memprof, tmp_path):
    path = WalkedRun().loop(SLOW["stream"][0], steps=3_000_000).write(tmp_path / "run.data")
    text = words(memprof("report", "-i", path).stdout)
    assert "at 11 GiB a second" in text and "memory bandwidth" in text and "Fix:" not in text


@pytest.fixture
def two_loops(tmp_path):
    run = WalkedRun().loop(SLOW["column"][0], samples=120).compute(80)
    return run.loop(array(200), ip=TEXT + 0x400, samples=600).write(tmp_path / "two.data")


def test_the_report_opens_with_its_hotspots_in_order(memprof, two_loops):
    text = memprof("report", "-i", two_loops).stdout
    assert re.findall(r"#(\d)  SLOW MEMORY  ([\d.]+ s, \d+%)", text) == [
        ("1", "1.2 s, 75%"), ("2", "0.24 s, 15%")]
    assert text.index("SLOW MEMORY") < text.index("Shares are of user CPU time.\n\n  share")
    assert text.count("~Likely cause") == 2 and fits_the_page(text)
    rows = csv.DictReader(io.StringIO(memprof("report", "-i", two_loops, "--format", "csv").stdout))
    assert [(row["detail"], row["seconds"]) for row in rows if row["part"] == "hotspot"] == [
        ("cold-bytes", "1.200"), ("loop-order", "0.240")]


def test_a_faint_loop_is_not_listed(memprof, tmp_path):
    assert hotspots_of(memprof, tmp_path, WalkedRun().loop(array(200), 24).compute(600)) == []


@pytest.mark.parametrize("command, options, status", [
    ("report", ["--fail-on", "hotspot"], 3),
    ("report", ["--fail-on", " Hotspots ", "--sort", "symbol"], 3),
    ("report", ["--fail-on", "any"], 3),
    ("report", ["--fail-on", "hotspot", "--min-share", "80%"], 0),
    ("report", ["--fail-on", "false-sharing"], 0),
    ("c2c", ["--fail-on", "false-sharing,hotspot"], 3),
    ("c2c", ["--fail-on", "any"], 0)])
def test_gate(memprof, two_loops, command, options, status):
    told = memprof(command, "-i", two_loops, *options, status=status).stderr
    assert ("likeliest fix is split-struct" if status else "gate passed") in told


def test_the_gate_passes_what_is_accepted_or_has_no_fix(memprof, tmp_path, two_loops):
    (tmp_path / "accepted").write_text("dso: program\r\n")
    report = memprof.json("report", "-i", two_loops, "--fail-on", "hotspot", "--suppressions",
                          "accepted")
    assert [(each["suppressed"], each["fails_gate"]) for each in report["hotspots"]] == [
        (True, False)] * 2
    stream = WalkedRun().loop(SLOW["stream"][0], steps=3_000_000).write(tmp_path / "stream.data")
    assert len(memprof.json("report", "-i", stream, "--fail-on", "hotspot")["hotspots"]) == 1


def test_steps_that_were_not_seen_are_no_pass(memprof, tmp_path):
    path = WalkedRun().loop(SLOW["column"][0], walks=0).write(tmp_path / "run.data")
    result = memprof("report", "-i", path, "--fail-on", "hotspot", status=1)
    assert "steps of a costly loop were not seen" in result.stderr
    assert "may hide a hotspot" in words(result.stdout) and "SLOW MEMORY" not in result.stdout
    seen = WalkedRun().loop(SLOW["column"][0]).write(tmp_path / "seen.data")
    assert [each["change"] for each in memprof.json("diff", seen, path)["hotspots"]] == ["unknown"]


def test_a_loop_that_keeps_its_share_and_takes_less_time_is_better(memprof, tmp_path):
    old, new, same = (WalkedRun(samples).loop(SLOW["table"][0], samples)
                      .write(tmp_path / f"{samples}.data") for samples in (600, 150, 570))
    row, = memprof.json("diff", "--sort", "symbol", old, new)["rows"]
    assert (row["change"], row["old"]["share"], row["new"]["share"]) == ("better", 1, 1)
    assert (row["old"]["seconds"], row["new"]["seconds"]) == (1.2, 0.3)
    for pair, change in [((old, new), "better"), ((new, old), "worse"), ((old, same), "unchanged")]:
        assert [each["change"] for each in memprof.json("diff", *pair)["hotspots"]] == [change]
    assert words(memprof("diff", old, new).stdout).startswith("1 better.")


@pytest.fixture(scope="module")
def measured(program):
    """measured(function, offset_at, source) is a hardware recording of that function's load."""
    if platform.machine() != "x86_64":
        pytest.skip("it looks for an x86-64 load")
    binary = program("slow_loops.c", "-no-pie")

    def make(function, offset_at, source, latency=400):
        listing = subprocess.check_output(["objdump", f"--disassemble={function}", binary],
                                          text=True)
        ip = int(re.search(r"(\w+):\t.*\t(?:mov|add)\w* +\w*\(%r(?!ip)", listing)[1], 16)
        file = PerfFile([Event(fields=MEMORY_FIELDS)], tick=250_000).process(threads=1)
        file.mmap(0x401000, 0x1000, str(binary), offset=0x1000, code=True)
        file.mmap(DATA, 1 << 32, "//anon")
        for number in range(200):
            file.sample(tid=PID + 1, ip=ip, data_src=source, weight=latency,
                        addr=DATA + offset_at(number * 10_000 + scattered(number, 5000, 1)))
        return file
    return make


@pytest.mark.parametrize("function, loop, source, pattern, fix", [
    ("sum_orders", lambda step: array(192)(step) + 8, LOAD_RAM, "strided", "split-struct"),
    ("sum_columns", SLOW["column"][0], LOAD_RAM, "strided", "interchange-loops"),
    ("sum_list", SLOW["list"][0], LOAD_RAM, "pointer-chase", "flatten"),
    ("follow_table", SLOW["table"][0], LOAD_RAM | TLB_MISS, "random", "huge-pages")])
def test_a_file_of_perf_gets_what_its_code_shows(memprof, tmp_path, measured, function, loop,
                                                 source, pattern, fix):
    found, = hotspots_of(memprof, tmp_path, measured(function, loop, source))
    assert (found["symbol"], found["pattern"], actions(found)[0]) == (function, pattern, fix)
    assert found["pattern_inferred"] and found["seconds"] is None
    assert (found["measured"]["from_memory"], found["measured"]["mean_latency"]) == (1, 400)
    text = words(memprof("report", "-i", tmp_path / "run.data").stdout)
    assert "100% of load latency" in text and "100% came from memory" in text


@pytest.mark.parametrize("source", [LOAD_L1, LOAD_HITM])
def test_measured_hits_and_transfers_overrule_the_pattern(memprof, tmp_path, measured, source):
    assert hotspots_of(memprof, tmp_path, measured("sum_orders", array(192), source)) == []

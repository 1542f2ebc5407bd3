"""A recording that a release made opens whole: the same samples, totals, probes and heap blocks."""

import json
import os
import signal
import time

import pytest

from support.recordings.perffile import HEAP, LOAD_HITM, STORE_L1
from support.recordings.traces import ATOMIC_LOAD, NEOVERSE_V1, PEER_CORE, Pt, spe
from support.runner import ROOT, TIMEOUT
from support.simulated_machine import Machine, access, entry, packets

SWITCH = 14
# What a file holds. The names of code and data are left out, since a later release may do better.
STORED = "+comm,period,size,resolution"
COUNTS = ("engine", "measure", "samples", "threads", "lost", "throttled", "seconds", "user_seconds",
          "system_seconds", "with_address", "watchpoints", "probes", "trace")
TOTALS = ("loads", "stores", "modifies", "locked", "local_hitm", "remote_hitm", "peer")


def read(program, *args, piped=False):
    """The output of a command on memprof.data, and its messages."""
    data = (program.directory / "memprof.data").read_bytes() if piped else None
    result = program(*args, "--format", "json", "-i", "-" if piped else "memprof.data", input=data)
    return result.stdout, result.stderr


def samples(program, *args, **options):
    output, messages = read(program, "script", *args, **options)
    return list(map(json.loads, output.splitlines())), messages


def assert_reads_whole(old, memprof, fields=STORED, *decoding, piped=False):
    """Returns the samples, and the release's description of the recording."""
    before, messages = samples(old, "-F", fields, *decoding, piped=piped)
    after, new_messages = samples(memprof, "-F", fields, *decoding, piped=piped)
    assert before and len(after) == len(before)
    for was, now in zip(before, after):
        assert {name: now[name] for name in was} == was

    was, now = (json.loads(read(program, "report", "--sort", "pid", *decoding, piped=piped)[0])
                ["recording"] for program in (old, memprof))
    assert {name: now.get(name) for name in COUNTS} == {name: was.get(name) for name in COUNTS}
    # A recorder that was starved of CPU time loses records, and a reader must say so.
    assert (messages, new_messages) == ("", "") or was["lost"]
    if was["with_address"]:
        totals = [json.loads(read(program, "c2c", piped=piped)[0])["totals"]
                  for program in (old, memprof)]
        assert [totals[1][name] for name in TOTALS] == [totals[0][name] for name in TOTALS]
    return before, was


def has_enough(old, needs_probe):
    """Whether the file that is being written has enough samples, and a probe.

    Only the finished file tells that a machine lacks watchpoints. So after some seconds of CPU
    time, which is far longer than the first probe takes, it does without.
    """
    result = old("c2c", "--format", "json", status=None)
    if result.returncode:
        return False
    recording = json.loads(result.stdout)["recording"]
    return recording["with_address"] >= (20_000 if needs_probe and not recording["probes"] else 500)


def record_live(old, binary, *options, piped=False):
    """Record until the file has enough in it, however busy the machine is. Then press Ctrl-C."""
    recorder = old.under("sh", "-c", 'exec "$@" >memprof.data', "sh") if piped else old
    process = recorder.start("record", "--engine", "soft", *options,
                             *(["-o", "-"] if piped else []), "--", binary, 2 * TIMEOUT)
    deadline = time.monotonic() + TIMEOUT
    try:
        while not has_enough(old, needs_probe="--no-probes" not in options):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
        print(old.finish(process, status=None).stderr)


@pytest.mark.parametrize("options, piped", [
    ([], False), (["-g"], False), (["-z"], False), ([], True), (["-z", "-g"], True),
    (["--first-touch"], False), (["--no-probes"], False)])
def test_live_soft_recordings(old, memprof, program, options, piped):
    record_live(old, program(ROOT / "tests" / "workloads" / "heap_blocks.c"), *options, piped=piped)
    fields = STORED + ",alloc_site" + ",callchain" * ("-g" in options)
    found, recording = assert_reads_whole(old, memprof, fields, piped=piped)
    assert any("session_new" in (sample["alloc_site"] or "") for sample in found)
    assert recording["probes"] > 0 or recording["watchpoints"] != "on"
    assert ("page-faults:u" in {sample["event"] for sample in found}) == (
        "--first-touch" in options)
    assert "-g" not in options or any(";" in sample["callchain"] for sample in found)


def two_writers(load, store, **values):
    return 200 * [access(load, tid=101, data_src=LOAD_HITM, phys_addr=0x1000, **values),
                  access(store, tid=102, cpu=1, addr=HEAP + 8, data_src=STORE_L1, **values)]


def spe_records():
    return [entry(SWITCH, b"", misc=0, tid=101 + cpu, cpu=cpu) for cpu in (0, 1)] + [
        packets(spe(2000, addr=HEAP + 8 * (turn % 2), op=ATOMIC_LOAD, source=PEER_CORE)
                .rjust(64, b"\0"), 56, 8, cpu=turn % 2) for turn in range(400)]


@pytest.mark.parametrize("options", [[], ["-z"]])
@pytest.mark.parametrize("cpu, engine, entries", [
    ("skylake", "pebs", two_writers(0x1cd, 0x82d0)),
    ("sapphire", "pebs", two_writers(0x1cd, 0x2cd)),
    ("zen4", "ibs", two_writers(0, 0, ibs_data3=1 | 1 << 17 | 4 << 22)),
    ("power10", "power", two_writers(0x35340401e0, 0x353c0401e0)),
    ("graviton", "spe", spe_records())], ids=lambda value: value if isinstance(value, str) else "")
def test_hardware_recordings(old, memprof, cpu, engine, entries, options):
    machine = Machine(old, cpu)
    for number in range(4):
        machine.write(f"devices/system/cpu/cpu{number}/regs/identification/midr_el1",
                      f"{NEOVERSE_V1:#018x}")
    machine.replay(entries, *options)
    found, recording = assert_reads_whole(old, memprof)
    assert (len(found), recording["engine"]) == (400, engine)


def test_an_intel_pt_recording(old, memprof):
    entries = [entry(SWITCH, b"", misc=0, tid=101), packets(bytes(Pt().sync(2000)), 17, 7),
               *(packets(bytes(Pt().time(2000).ptwrite(n)), 1, 7) for n in range(1, 101))]
    Machine(old, "tremont").replay(entries, "--intel-pt=ptw,branch=0")
    found, _ = assert_reads_whole(old, memprof, "+payload", "--itrace=w")
    assert [sample["payload"] for sample in found] == [hex(n) for n in range(1, 101)]

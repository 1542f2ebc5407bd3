"""Arm SPE recordings: decoded as perf does, merged, repaired, judged and written out again."""

import json
import random
import struct

import pytest

from support.recordings.perffile import HEAP, PID, TEXT
from support.recordings.traces import (AMPERE_ONE, ATOMIC_LOAD, COLLISION, HIP12, L1_ACCESS,
                                       L1_REFILL, LOAD, NEOVERSE_N1, NEOVERSE_V1, NEOVERSE_V2,
                                       PARTIAL, PEER_CORE, RETIRED, STORE, TLB_ACCESS, TLB_WALK,
                                       TRUNCATED, UNKNOWN_CORE, spe, spe_file)
from support.reports import findings, run_perf, tally, verdicts

LAST_LEVEL, LAST_LEVEL_MISS, REMOTE, L2_ACCESS, L2_MISS, MODIFIED, RECENT, SNOOPED = (
    1 << bit for bit in (8, 9, 10, 19, 20, 21, 22, 23)
)
OPERATION_AND_TLB, OLD_LEVEL = 0x1F | 0x7F << 26, 0x3FFF << 5


def rows(memprof, file, *options):
    path = file.write(memprof.directory / "spe.data") if hasattr(file, "write") else file
    output = memprof("script", "--format", "json", "-i", path, *options).stdout
    return [json.loads(line) for line in output.splitlines()]


def perf_rows(path, directory, *options):
    output = run_perf(
        "script",
        "-f",
        "--ns",
        "-i",
        path,
        *options,
        "-F",
        "hw:pid,tid,cpu,time,event,addr,data_src,weight,ip",
        directory=directory,
    )
    assert not output.stderr or "CONTEXT packets" in output.stderr
    for words in map(str.split, output.stdout.splitlines()):
        pid, tid = map(int, words[0].split("/"))
        yield dict(
            event=words[3][:-1],
            pid=pid,
            tid=tid,
            cpu=int(words[1][1:-1]),
            time=int(words[2][:-1].replace(".", "")),
            addr=f"0x{words[4]}",
            data_src=f"0x{words[5]}",
            weight=int(words[-2]),
            ip=f"0x{words[-1]}",
        )


def random_file(midr, seed, sources, **options):
    """Threads take turns on four CPUs, whose packets arrive in pieces and long after."""
    rng, file = random.Random(seed), spe_file(midr, **options).process()
    running, packets = {}, {cpu: [] for cpu in range(4)}
    for _ in range(400):
        cpu = rng.randrange(4)
        if cpu not in running or rng.random() < 0.1:
            tid = PID + 1 + rng.randrange(4)
            file.switch_cpu_wide(running.get(cpu, PID), tid, cpu)
            running[cpu] = tid
        events = RETIRED | L1_ACCESS | TLB_ACCESS | rng.choice([0, TLB_WALK])
        packets[cpu].append(
            spe(
                file.later(),
                TEXT + 4 * rng.randrange(999),
                rng.randrange(256) << 56 | HEAP + rng.randrange(1 << 20),
                rng.choice([LOAD, STORE]),
                events | rng.choice([0, L1_REFILL]),
                rng.choice(sources),
                rng.randrange(1, 4096),
                phys_addr=rng.randrange(1, 1 << 40),
            )
            + bytes(rng.randrange(9))
        )
    for start in range(0, 400, 30):
        for cpu, each in packets.items():
            if each[start:]:
                file.aux(b"".join(each[start:start + 30]), cpu)
    return file


@pytest.mark.parametrize(
    "midr, sources, compared",
    [
        (NEOVERSE_N1, [0, 8, 9, 0xA, 0xB, 0xC, 0xE], -1),
        (NEOVERSE_V1, [0, 8, 9, 0xA, 0xB, 0xC, 0xE], -1),
        (UNKNOWN_CORE, [0, 5], OPERATION_AND_TLB | OLD_LEVEL),
        # This perf knows the codes of none of these.
        (NEOVERSE_V2, [0, 9], OPERATION_AND_TLB),
        (AMPERE_ONE, [0, 8], OPERATION_AND_TLB),
        (HIP12, [1, 18], OPERATION_AND_TLB),
    ],
)
def test_samples_are_those_that_perf_gives(memprof, tmp_path, midr, sources, compared):
    path = random_file(midr, midr, sources).write(tmp_path / "spe.data")
    ours = rows(memprof, path, "-F", "-phys_addr")
    theirs = list(perf_rows(path, tmp_path, "--itrace=M"))
    for row in ours + theirs:
        row["data_src"] = int(row["data_src"], 16) & compared
    assert len(ours) == 400 and ours == theirs


@pytest.mark.parametrize(
    "midr, table",
    [
        (
            NEOVERSE_V2,
            {
                0: "L1 hit/None",
                8: "L2 hit/None",
                9: "L2 hit/Peer",
                0xA: "L3 hit/Peer",
                0xB: "L3 hit/Hit",
                0xC: "L3 hit/Peer",
                0xD: "N/A/Peer",
                0xE: "RAM hit/None",
            },
        ),
        (0x4E0F0100, {9: "L2 hit/Peer"}),
        (
            AMPERE_ONE,
            {
                8: "L1 hit/None",
                9: "L2 hit/None",
                0: "L2 hit/Peer",
                3: "L3 hit/Hit",
                5: "N/A/Peer",
                7: "RAM hit/None",
            },
        ),
        (
            HIP12,
            {
                18: "L1 hit/None",
                16: "L2 hit/None",
                17: "L2 hit/HitM",
                0: "L2 hit/Peer",
                1: "L2 hit/HitM or Peer",
                2: "L3 hit/Hit",
                3: "L3 hit/HitM",
                4: "L3 hit/Peer",
                6: "Remote Any cache/Peer",
                8: "RAM hit/None",
                9: "Remote RAM hit/N/A",
                13: "I/O hit/None",
            },
        ),
    ],
)
def test_each_family_has_its_own_codes(memprof, midr, table):
    file = spe_file(midr).process()
    file.aux(b"".join(spe(file.later(), source=code) for code in table))
    assert [
        f"{row['mem']}/{row['snoop']}" for row in rows(memprof, file, "-F", "mem,snoop")
    ] == list(table.values())


@pytest.mark.parametrize(
    "midr, source", [(UNKNOWN_CORE, 9), (NEOVERSE_V1, None), (NEOVERSE_V1, 77)]
)
def test_without_a_known_code_the_event_bits_decide(memprof, midr, source):
    missed = L1_ACCESS | L1_REFILL
    table = {
        0: "N/A/N/A",
        missed: "L1 miss/N/A",
        missed | RECENT: "LFB/MAB hit/N/A",
        missed | L2_ACCESS: "L2 hit/N/A",
        missed | L2_ACCESS | L2_MISS: "L2 miss/N/A",
        missed | L2_MISS | LAST_LEVEL | SNOOPED: "L3 hit/Hit",
        missed | LAST_LEVEL | SNOOPED | MODIFIED: "L3 hit/HitM",
        missed | LAST_LEVEL | LAST_LEVEL_MISS | REMOTE: "Remote L3 miss/N/A",
    }
    file = spe_file(midr).process()
    file.aux(b"".join(spe(file.later(), source=source, events=events) for events in table))
    assert [
        f"{row['mem']}/{row['snoop']}" for row in rows(memprof, file, "-F", "mem,snoop")
    ] == list(table.values())


def test_each_cpu_is_decoded_by_its_own_core(memprof):
    file = spe_file(UNKNOWN_CORE, midrs=[NEOVERSE_V2, AMPERE_ONE]).process()
    for cpu in (0, 1):
        file.aux(spe(file.later(), source=9), cpu)
    assert [row["snoop"] for row in rows(memprof, file, "-F", "snoop")] == ["Peer", "None"]


def test_atomics_and_exclusives_are_locked_and_nothing_else(memprof):
    operations = {
        0x06: True,
        0x07: True,
        0x0A: True,
        0x1B: True,
        0x12: False,
        0x04: False,
        0x0C: False,
        0x25: False,
    }
    file = spe_file().process()
    file.aux(b"".join(spe(file.later(), op=op) for op in operations))
    assert [row["locked"] == "Yes" for row in rows(memprof, file, "-F", "locked")] == list(
        operations.values()
    )


def test_kernel_addresses_latencies_and_extended_headers(memprof):
    file = spe_file().process()
    unknown = b"\x21\xb0" + bytes([0xB2] * 8) + b"\x21\x98\xff\xff" + b"\x20\0\0"
    record = spe(
        file.later(),
        ip=0xFFFF800010001000,
        addr=0xF3FF000012345678,
        level=1,
        total=300,
        issue=20,
        translation=7,
        phys_addr=0x87654321678,
    )
    file.aux(record[:9] + unknown + record[9:])
    assert rows(memprof, file, "-F", "ip,addr,phys_addr,weight,issue_lat,translation_lat") == [
        dict(
            ip="0xffff800010001000",
            addr="0xffff000012345678",
            weight=300,
            issue_lat=20,
            translation_lat=7,
            phys_addr="0x87654321678",
        )
    ]


@pytest.mark.parametrize(
    "name, ending, accesses, branches",
    [
        (
            "hiperf_1",
            b"",
            [
                ("0xffffffc08420e068", "0xffffffe5aead80b0", 8, "Load"),
                ("0x59f2b9270c", "0x5a812b7360", 10, "Store"),
            ],
            1,
        ),
        ("quipper", b"", [("0xffffba66eda1c2d0", "0xffff0e3703096b28", 12, "Load")], 0),
        ("arm_spe_parser_load", b"\1", [("0xaaaae4a9b600", "0xaaaae65dda43", 8, "Load")], 0),
    ],
)
def test_streams_from_real_cores(memprof, recordings, name, ending, accesses, branches):
    file = spe_file().process()
    file.aux((recordings / "spe" / f"{name}.spe").read_bytes() + ending)
    found = rows(memprof, file, "--itrace=Mbe", "-F", "event,ip,addr,weight,op")
    assert [
        (row["ip"], row["addr"], row["weight"], row["op"].title()) for row in found[: len(accesses)]
    ] == accesses
    assert [row["event"] for row in found[len(accesses):]] == ["branches"] * branches


def test_threads_come_from_context_packets_switches_or_the_buffer(memprof):
    file = spe_file().process().process(200)
    file.start(101, cpu=0)
    first = spe(file.later()) + spe(file.later(), tid=202) + spe(file.later(), tid=55555)
    file.switch(201, cpu=0, pid=200)
    file.aux(first + spe(file.later()))
    file.aux(spe(file.later()), cpu=None, tid=103)
    file.aux(spe(file.later()), cpu=2)
    assert [(row["pid"], row["tid"]) for row in rows(memprof, file)] == [
        (100, 101),
        (200, 202),
        (100, 101),
        (200, 201),
        (100, 103),
        (-1, -1),
    ]


def test_a_sample_sees_the_mappings_of_its_own_time(memprof):
    file = spe_file().process()
    file.switch(101)
    packets = spe(file.later())
    file.mmap(TEXT, 0x1000, "/nonexistent/later", code=True)
    packets += spe(file.later())
    file.finish_round()
    file.finish_round()
    file.aux(packets)
    assert [row["dso"] for row in rows(memprof, file, "-F", "dso")] == ["program", "later"]


def test_without_timestamps_no_time_is_made_up(memprof, tmp_path):
    file = spe_file(timed=False).process()
    file.aux(spe(tid=102) * 3)
    assert [(row["time"], row["tid"], row["dso"]) for row in rows(memprof, file, "-F", "+dso")] == [
        (None, 102, "program")
    ] * 3
    assert "no timestamps" in memprof("script", "-i", "spe.data").stderr


@pytest.mark.parametrize("seed", range(6))
def test_damage_is_counted_and_costs_only_its_own_record(memprof, seed):
    rng, file = random.Random(seed), spe_file().process()
    packets, kept = b"", []
    for index in range(90):
        record = spe(file.later(), addr=HEAP + 8 * index)
        if index % 10 == 5:
            cut = rng.choice([9, 11, 16, 19, 22, 31, 34])  # where one packet ends
            record = rng.choice([record[:cut], record[cut:], record[:cut] + b"\xee" + record[cut:]])
        else:
            kept.append(hex(HEAP + 8 * index))
        packets += record
    file.aux(packets)
    for flags in (TRUNCATED, COLLISION | PARTIAL, COLLISION):
        file.report(flags)
    found = rows(memprof, file, "--itrace=e")
    assert [row["addr"] for row in found if row["event"] == "memory"] == kept
    assert [row["flags"] for row in found if row["event"] != "memory"] == ["bad packet"] * 9
    recording = memprof.json("c2c", "-i", "spe.data", "--itrace=e")["recording"]
    assert recording["samples"] == 81
    assert [
        recording["trace"][name] for name in ("truncated", "partial", "collisions", "undecodable")
    ] == [1, 1, 2, 9]
    for command in ("c2c", "script"):
        result = memprof(command, "-i", "spe.data")
        text = " ".join((result.stdout if command == "c2c" else result.stderr).split())
        assert "truncated 1 time" in text and "collided 2 times" in text and "off 9 times" in text


def test_snapshots_that_overlap_give_each_sample_once(memprof):
    file = spe_file().process()
    stream = b"".join(
        spe(file.later(), addr=HEAP + 8 * index).ljust(64, b"\0") for index in range(40)
    )
    for start, end in [(0, 640), (0, 960), (333, 1280), (1920, 2560)]:
        file.aux(stream[start:end], offset=0)
    assert [row["addr"] for row in rows(memprof, file)] == [
        hex(HEAP + 8 * index) for index in [*range(20), *range(30, 40)]
    ]


@pytest.mark.parametrize("options", [dict(pipe=True), dict(big_endian=True)])
def test_other_containers(memprof, options):
    assert rows(memprof, random_file(NEOVERSE_V1, 1, [9], **options)) == rows(
        memprof, random_file(NEOVERSE_V1, 1, [9])
    )


def contended(gap, midr=NEOVERSE_V1, source=PEER_CORE, **options):
    file = spe_file(midr, **options).process()
    packets = [[], []]
    for cpu in (0, 1):
        file.switch(PID + 1 + cpu, cpu)
    for turn in range(600):
        cpu = turn % 2
        packets[cpu].append(
            spe(
                file.later(),
                TEXT + 64 * cpu,
                HEAP + gap * cpu,
                STORE if turn % 6 > 3 else LOAD,
                source=source,
                total=150,
                phys_addr=0x1000 + gap * cpu,
            )
        )
    for cpu in (0, 1):
        file.aux(b"".join(packets[cpu]), cpu)
    return file


@pytest.mark.parametrize(
    "gap, source, expected",
    [(8, PEER_CORE, ["false-sharing"]), (0, PEER_CORE, ["true-sharing"]), (128, 0, [])],
)
def test_peer_snoops_without_hitm_get_a_verdict(memprof, tmp_path, gap, source, expected):
    report = memprof.json("c2c", "-i", contended(gap, source=source).write(tmp_path / "spe.data"))
    assert verdicts(report) == expected and report["recording"]["engine"] == "spe"
    totals = report["totals"]
    assert (totals["local_hitm"], totals["remote_hitm"], totals["peer"]) == (
        0,
        0,
        400 if expected else 0,
    )


def test_atomics_alone_contend(memprof, tmp_path):
    file = spe_file().process()
    for cpu in (0, 1):
        file.aux(
            b"".join(
                spe(
                    2 * 10**9 + 40_000 * turn + 20_000 * cpu,
                    addr=HEAP + 8 * cpu,
                    op=ATOMIC_LOAD,
                    source=PEER_CORE,
                    tid=101 + cpu,
                )
                for turn in range(200)
            ),
            cpu,
        )
    (line,) = findings(memprof.json("c2c", "-i", file.write(tmp_path / "spe.data")))
    assert line["verdict"] == "false-sharing"
    assert {access["tid"] for access in line["accesses"]} == {101, 102}


def test_the_other_reports_work_unchanged(memprof, tmp_path):
    path = contended(8, nodes=[[0], [1]]).write(tmp_path / "spe.data")
    assert tally(memprof, path, "mem,snoop") == {("L2 hit", "Peer"): 400, ("N/A", "N/A"): 200}
    assert "L2" in memprof("report", "-i", path).stdout
    matrix = memprof.json("numa", "-i", path)["matrix"]
    assert sorted(cell["samples"] for cell in matrix if cell["samples"]) == [300, 300]


@pytest.mark.parametrize("output", ["plain.data", "-"])
def test_inject_writes_the_same_samples_for_both_tools(memprof, tmp_path, output):
    file = random_file(NEOVERSE_V1, 3, [0, 9, 0xE])
    file.report(TRUNCATED)
    before = rows(memprof, file, "-F", "+comm,dso,issue_lat")
    shell = memprof.under("sh", "-c", '"$@" >piped', "sh")
    assert "400 decoded samples" in shell("inject", "-i", "spe.data", "-o", output).stderr
    path = tmp_path / ("piped" if output == "-" else output)
    assert rows(memprof, path, "-F", "+comm,dso,issue_lat") == before
    recording = memprof.json("c2c", "-i", path)["recording"]
    assert (recording["engine"], recording["trace"]["truncated"]) == ("spe", 1)
    assert struct.pack("<IHH", 71, 0, 48) not in path.read_bytes()
    assert list(perf_rows(path, tmp_path)) == rows(memprof, path, "-F", "-phys_addr")


def test_inject_says_what_is_wrong_and_keeps_the_input(memprof, tmp_path):
    data = bytes(contended(8))
    (tmp_path / "memprof.data").write_bytes(data)
    assert "-o FILE" in memprof("inject", status=2).stderr
    assert "overwrite" in memprof("inject", "-o", "./memprof.data", status=2).stderr
    memprof("inject", "-o", "plain.data")
    assert (
        "no SPE or Intel PT"
        in memprof("inject", "-i", "plain.data", "-o", "again", status=1).stderr
    )
    assert (tmp_path / "memprof.data").read_bytes() == data and not (tmp_path / "again").exists()

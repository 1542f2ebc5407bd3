"""The arm64 decoder and blame, against binutils. `make test-arm64` runs these.

MEMPROF_ARM64_PROBE  arm64_probe.c, built for this machine
MEMPROF_ARM64_ROOT   where Debian's arm64 packages are unpacked
"""

import json
import os
import random
import re
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from arm64_model import ALL, LOAD, MODIFY, SP, STOP, THREAD_POINTER, Meaning, Model
from support.recordings.perffile import PerfFile
from support.runner import ROOT

START = 0x400000
RESOLVED, NO_ACCESS, UNKNOWN_CODE, UNKNOWN_PATH, UNKNOWN_BASE, _, UNKNOWN_VECTOR = range(7)


def output(*command):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE,
                          text=True).stdout


def probe(mode, path, *numbers):
    return output(os.environ["MEMPROF_ARM64_PROBE"], mode, path, *(f"{n:x}" for n in numbers))


def disassemble(path):
    """(word, mnemonic, operands) for every word of a file of bare code."""
    text = output("aarch64-linux-gnu-objdump", "-Dz", "-b", "binary", "-m", "aarch64",
                  f"--adjust-vma={START}", path)
    return re.findall(r"^ *\w+:\t(\w{8}) \t(\S+)[ \t]*(.*?)\s*(?://.*|;.*)?$", text, re.MULTILINE)


def parse(line):
    head, accesses, results = (part.split() for part in line.split("|"))
    writes = int(head[3], 16)
    return Meaning(int(head[0]), int(head[1], 16), int(head[2]),
                   {reg for reg in range(writes.bit_length()) if writes >> reg & 1}, head[4] == "1",
                   [(int(op), int(size), int(address, 16) if address else None)
                    for op, size, address in (each.split(":") for each in accesses)],
                   {int(reg): int(value, 16)
                    for reg, value in (each.split(":") for each in results)})


def compare(path):
    """Checks each instruction that binutils knows, and counts what there was to check."""
    generator = random.Random(1)
    registers = [generator.getrandbits(64) for _ in range(32)]
    registers[3], registers[4] = 0, 1 << 32  # so that some branches on zero are taken
    model, counts, wrong = Model(registers), Counter(), {}
    theirs, ours = disassemble(path), probe("decode", path, START, *registers).splitlines()
    assert len(theirs) == len(ours) == path.stat().st_size // 4
    for index, ((word, name, text), line) in enumerate(zip(theirs, ours)):
        if name == ".inst":
            continue
        expected, found = model.meaning(name, text), parse(line)
        if name.startswith("bl"):
            expected.results[30] = START + 4 * index + 4
        counts.update({"instructions": 1, "accesses": len(found.accesses), name: 1,
                       "results": len(found.results)})
        if expected.flow == STOP:
            expected.target = found.target
        # The decoder need not know a result, but one that it claims must be right.
        known = {reg: expected.results.get(reg, "unknown") for reg in found.results}
        expected.results = {reg: found.results[reg] if value is None else value
                            for reg, value in known.items()}
        if found != expected:
            wrong.setdefault(name, f"{word} {name} {text}\n  ours   {found}\n  theirs {expected}")
    assert not wrong, "\n".join(wrong.values())
    print({key: counts.pop(key) for key in ("instructions", "accesses", "results")}.items(),
          len(counts), "mnemonics")
    return counts


def test_all_of_libc(tmp_path):
    libc = Path(os.environ["MEMPROF_ARM64_ROOT"]) / "lib/aarch64-linux-gnu/libc.so.6"
    sections = re.findall(r"\] \S+ +PROGBITS +\w+ (\w+) (\w+) \w+ +AX",
                          output("aarch64-linux-gnu-readelf", "-SW", libc))
    image, code = libc.read_bytes(), tmp_path / "code"
    code.write_bytes(b"".join(image[int(start, 16):][:int(size, 16)] for start, size in sections))
    counts = compare(code)
    assert counts.total() > 200000 and all(counts[name] for name in ("ldp", "stlxr", "casa", "dc"))


# Encodings that random words would seldom hit, as (fixed bits, free bits).
RARE = [(0x08007c00, 0xc0df83ff), (0x08207c00, 0xc0df83ff), (0x089f7c00, 0xc04083ff),
        (0x38200000, 0xc0dff3ff), (0xf83f8000, 0x00c073ff), (0x0c000000, 0x41e0ffff),
        (0x19000400, 0x04dff3ff), (0xd9200000, 0x00c00fff), (0xd503201f, 0x00000fe0),
        (0xd50b7400, 0x000000ff), (0xd53bd040, 0x0000003f), (0xd61f0000, 0x01e00fff),
        (0xd61f0000, 0x006003e0), (0xd65f0bff, 0x00000400), (0xd4000000, 0x00e000e3),
        (0x1e200000, 0x80df03ff), (0x0e000400, 0x601f7bff), (0x1a000000, 0xe0df1fff),
        (0x04000000, 0xe1ffffff), (0x84000000, 0x61ffffff), (0x25208000, 0x00df0fff)]


def test_random_words(tmp_path):
    generator = random.Random(2)
    words = [fixed | generator.getrandbits(32) & free
             for fixed, free in [*[(0, ALL)] * 40, *RARE]
             for _ in range(int(os.environ.get("MEMPROF_ARM64_WORDS", 2000)))]
    code = tmp_path / "code"
    code.write_bytes(struct.pack(f"<{len(words)}I", *words))
    counts = compare(code)
    assert all(counts[name] for name in ("caspal", "ldaddalh", "swpb", "ldaxp", "ldapr", "ld4r",
                                         "cpyfp", "setm", "ld1rsw", "ldff1d", "stz2g", "retaa"))


@pytest.fixture
def assemble(tmp_path):
    def run(source):
        (tmp_path / "a.s").write_text(source.replace(";", "\n") + "\n")
        output("aarch64-linux-gnu-as", "-march=armv9.3-a", tmp_path / "a.s", "-o", tmp_path / "a.o")
        output("aarch64-linux-gnu-objcopy", "-O", "binary", tmp_path / "a.o", tmp_path / "code")
        return tmp_path / "code"
    return run


def test_atomics_are_spelt_as_they_assemble(assemble):
    lines = ["ldaddal x0, x1, [x2]", "ldclrb w3, wzr, [sp]", "swpah w1, w2, [x3]",
             "ldumaxl w4, w5, [x6]", "casa w0, w1, [x2]", "caslb w0, w1, [x2]",
             "caspal x0, x1, x2, x3, [x4]", "casp w4, w5, w6, w7, [x8]"]
    assert probe("text", assemble(";".join(lines)), START).splitlines() == lines


A, B, C, STACK = 0x10000000, 0x20000000, 0x30000000, 0x7ffff000


@pytest.fixture
def stop(assemble):
    """Stops a thread at the instruction marked `>`, with x1, x2 and x3 at A, B and C."""
    def run(source, coin=0, word=0, memory=(), **given):
        registers = {1: A, 2: B, 3: C, SP: STACK, **{int(k[1:]): v for k, v in given.items()}}
        ip = START + 4 * source[:source.index(">")].count(";")
        return json.loads(probe("stop", assemble(source.replace(">", "")), START,
                                *(registers.get(reg, 0) for reg in range(32)), ip, coin, word,
                                *(number for pair in memory for number in pair)))
    return run


@pytest.mark.parametrize("coin", [0, 1])
@pytest.mark.parametrize("source, address", [
    ("nop; >ldaddal x0, x0, [x1]; ret", A),
    ("nop; ldaddal x0, x0, [x1]; >ret", A),
    ("nop; ldr x0, [x1], #8; >nop", A - 8),
    ("nop; ldr x0, [x1, #8]!; >nop", A),
    ("nop; >ldr x1, [x1, #8]; nop", A + 8),
    ("add x4, x2, #16; ldr x4, [x4, #8]; >nop", B + 24),
    ("mrs x4, tpidr_el0; ldr x4, [x4, #16]; >nop", THREAD_POINTER + 16),
    ("ldp x5, x4, [sp, #16]; ldr x4, [x4]; >nop", C),
    ("ldr x0, [sp, #8]; >ldr x4, [x2]", B),
    ("ldr x4, [x2]; >str x4, [sp, #8]", B),
    ("ldr x0, [x1]; 1: >ldr x4, [x2]; cmp x4, x0; b.ne 1b", B),
    ("cbnz x1, 1f; str x0, [x2]; 1: >nop", 0),
    ("nop; prfm pldl1keep, [x1]; >prfm pstl1keep, [x2]", 0),
])
def test_a_lone_access_is_found_on_either_side_of_the_sample(stop, source, address, coin):
    blame = stop(source, coin, memory=[(STACK + 16, B), (STACK + 24, C)])["sample"]
    assert (blame["address"], blame["nearby"], blame["inferred"]) == (address, 0, 0)


def test_two_accesses_take_turns_and_are_marked(stop):
    blames = [stop("ldr x0, [x1]; >ldadd x0, x0, [x2]", coin)["sample"] for coin in (0, 1)]
    assert [(each["address"], each["ip"] - START, each["inferred"]) for each in blames] == [
        (A, 0, 1), (B, 4, 1)]


OUTLINE = ("9: bti c; adrp x16, .; ldrb w16, [x16, #8]; cbz w16, 1f; ldaddal w0, w0, [x1]; ret;"
           "1: mov w16, w0; 2: ldaxr w0, [x1]; add w17, w0, w16; stlxr w15, w17, [x1];"
           "cbnz w15, 2b; ret;")


@pytest.mark.parametrize("coin", [0, 1])
@pytest.mark.parametrize("source, inferred", [
    (OUTLINE.replace("ldaddal", ">ldaddal"), 0), (OUTLINE.replace("ret", ">ret", 1), 0),
    (OUTLINE + "bl 9b; >nop", 1)], ids=["before", "after", "in-the-caller"])
def test_an_outline_atomic_is_found_wherever_the_sample_lands(stop, source, inferred, coin):
    blame = stop(source, coin, x16=1, x30=START + 4 * 13)["sample"]
    assert (blame["address"], blame["size"], blame["inferred"]) == (A, 4, inferred)


@pytest.mark.parametrize("source, link", [
    (OUTLINE + "bl 9b; >nop", 0), (OUTLINE + "bl 9b; 3: >nop; b 3b", 13),
    (OUTLINE.replace("add w17", "add x1, x1, x1; add w17") + "bl 9b; >nop", 14),
    (OUTLINE.replace("cbz w16, 1f; ldaddal w0, w0, [x1];", "cbz w16, 3f; ldaddal w0, w0, [x1]; 3:")
     + "bl 9b; >nop", 13)], ids=["another-call", "another-way", "base-changed", "skipped"])
def test_a_call_that_proves_no_access_is_charged_with_none(stop, source, link):
    assert stop(source, x30=START + 4 * link)["sample"]["address"] == 0


@pytest.mark.parametrize("source, op", [
    ("1: >ldaxr x0, [x1]; cmp x0, x2; b.ne 2f; stlxr w4, x3, [x1]; cbnz w4, 1b; 2: ret", MODIFY),
    ("1: ldaxr x0, [x1]; nop; >stlxr w4, x3, [x1]; cbnz w4, 1b", MODIFY),
    ("1: wfe; >ldaxr x0, [x1]; cbnz x0, 1b; ret; stlxr w4, x3, [x1]", LOAD)])
def test_exclusives_modify_unless_they_only_wait(stop, source, op):
    assert stop(source, word=A)["hit"]["op"] == op


def test_a_branch_on_a_register_that_has_changed_rules_nothing_out(stop):
    blame = stop("cbnz x4, 1f; mov x4, #1; str x0, [x2]; >nop; 1: ret", x4=1)["sample"]
    assert blame["address"] == B


@pytest.mark.parametrize("source, resolution", [
    ("nop; ldr x1, [x1]; >nop", UNKNOWN_BASE),
    (">ld1d z0.d, p0/z, [x1, z1.d]", UNKNOWN_VECTOR),
    (">ld1b z0.b, p0/z, [x1, #1, mul vl]", UNKNOWN_VECTOR),
    ("cpyfp [x4]!, [x5]!, x6!; >cpyfm [x4]!, [x5]!, x6!; cpyfe [x4]!, [x5]!, x6!", UNKNOWN_VECTOR),
])
def test_no_address_is_guessed(stop, source, resolution):
    blame = stop(source, coin=1)["sample"]
    assert (blame["resolution"], blame["address"]) == (resolution, 0)


def test_a_hit_is_the_instruction_that_has_yet_to_run(stop):
    hit = stop("str x0, [x1]; >ldrh w1, [x1, #2]", word=A, x1=0x5a << 56 | A)["hit"]
    assert (hit["ip"], hit["address"], hit["size"]) == (START + 4, A + 2, 2)


def test_stores_are_foreseen_through_spills_and_calls(stop):
    source = ("1: >stp x1, x2, [sp, #-16]!; ldp x4, x5, [sp], #16; str x0, [x5, #8]; adr x6, 2f;"
              "blr x6; b 1b; 2: mrs x7, tpidr_el0; str x0, [x7, #32]; ret")
    assert stop(source)["stores"] == [B + 8, THREAD_POINTER + 32]


def test_annotate(memprof, tmp_path):
    binary = tmp_path / "net_stats"
    output("aarch64-linux-gnu-gcc", "-O2", "-g", "-no-pie", "-march=armv8.1-a",
           ROOT / "examples" / "net_stats.c", "-o", binary)
    code = output("aarch64-linux-gnu-objdump", "--disassemble=count_tx", binary)
    address, atomic = re.search(r"(\w+):\t\w+ \t(ldadd.*)", code).groups()
    file = PerfFile(cpu="arm")
    file.mmap(START, 0x10000, str(binary), code=True)
    for ip in (address, re.search(r"(\w+) T main", output("aarch64-linux-gnu-nm", binary))[1]):
        file.sample(ip=int(ip, 16))
    file.write(tmp_path / "perf.data")
    listing = memprof.json("annotate", "count_tx")["instructions"]
    names = [line["instruction"].split()[0].replace("movz", "mov") for line in listing]
    assert names == re.findall(r":\t\w+ \t(\S+)", code)
    line, = (line for line in listing if line["samples"])
    assert (line["instruction"], line["source"]) == (atomic.replace("\t", " "),
                                                     "stats.tx_packets++;")
    assert len(re.findall(r"bl .* <pthread_create>", memprof("annotate", "main").stdout)) == 2

"""Data is named as in the source: members, heap blocks, stacks. A wrong name is never given."""

import os
import re
import shutil
import subprocess
from collections import defaultdict

import pytest

import naming
from support.programs import PROGRAMS, build, marks
from support.recordings.perffile import PID, PerfFile
from support.reports import NAMELESS, run_perf, tally

STYLES = ["gcc -O0 -gdwarf-4", "gcc -O2 -gdwarf-5", "clang -O0 -gdwarf-5", "clang -O2 -gdwarf-4"]


def by_line(memprof, key):
    """The values of a key among the atomic accesses of each source line."""
    values = defaultdict(set)
    for srcline, locked, value in tally(memprof, "memprof.data", f"srcline,locked,{key}"):
        if locked == "Yes":
            values[srcline].add(value)
    return values


def check_names(memprof, source, style):
    outcomes = naming.score(memprof.binary, PROGRAMS / source, style, memprof.directory)
    assert outcomes and [outcome for outcome in outcomes if not outcome.passes] == []


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("source", ["shapes.c", "shapes.cpp"])
def test_members(memprof, source, style):
    check_names(memprof, source, style)


@pytest.mark.parametrize("source, style", [
    ("shapes.rs", "rustc -O"), ("shapes.go", "go"), ("regions.c", "gcc -O2 -fopenmp"),
    ("regions.c", "clang -O0 -fopenmp")])
def test_other_languages_and_openmp(memprof, source, style):
    check_names(memprof, source, style)


@pytest.mark.parametrize("style", [
    "gcc -O2", "gcc -O3 -flto", "gcc -O1 -ffunction-sections -fuse-ld=gold -Wl,--icf=all"])
def test_a_folded_function_proves_no_type(memprof, style):
    if "gold" in style and not shutil.which("ld.gold"):
        pytest.skip("gold is not installed")
    check_names(memprof, "folded.cpp", style)


def test_the_heap_hook_does_not_pass_for_the_c_library(memprof, program):
    memprof("record", "--", program("allocating.c"))
    rows = tally(memprof, "memprof.data", "dso,srcfile,srcline")
    hooked = [row[1:] for row in rows if row[0].startswith("libmemprof-heap")]
    assert hooked and not [row for row in hooked if ".c" in row[0] + row[1]]


@pytest.mark.parametrize("style", STYLES)
def test_wrappers_on_the_heap_are_leaves(memprof, tmp_path, style):
    memprof("record", "--", build(PROGRAMS / "wrappers.cpp", tmp_path, style))
    names = {name for locked, site, name in tally(memprof, "memprof.data", "locked,alloc_site,data")
             if locked == "Yes" and site.startswith("main ") and not NAMELESS.fullmatch(name)}
    members = {re.sub(r"^(account->|Account\.|Job\.)", "", name) for name in names}
    assert members == {"hits", "lock", "retries"}


def test_type_keys(memprof, program):
    memprof("record", "--", program("shapes.c"))
    rows = tally(memprof, "memprof.data", "data,object,type,typeoff,typecln")
    assert ("server.stats.tx", "server", "struct stats", "struct stats +0x8 (tx)",
            "struct stats: cache-line 0") in rows
    assert ("workers[3].slots[2]", "workers", "struct conn", "struct conn +0x28 (slots[2])",
            "struct conn: cache-line 0") in rows


@pytest.mark.parametrize("style, allocator", [
    ("gcc -O0", ""), ("gcc -O2", ""), ("clang -O0", ""), ("clang -O2", ""),
    ("gcc -O2", "libjemalloc.so.2"), ("gcc -O2", "libtcmalloc_minimal.so.4")])
def test_allocation_sites(memprof, tmp_path, style, allocator):
    if subprocess.run(["true"], env={"LD_PRELOAD": allocator}, capture_output=True).stderr:
        pytest.skip(f"{allocator} is not installed")
    if allocator and b"__asan_init" in memprof.binary.read_bytes():
        style += f" -Wl,--no-as-needed -l:{allocator}"  # a sanitized memprof cannot preload it
        allocator = ""
    memprof("record", "--", build(PROGRAMS / "allocations.cpp", tmp_path, style),
            env={"LD_PRELOAD": allocator})
    found, lines = by_line(memprof, "alloc_site"), marks("allocations.cpp", "// site$")
    assert {line: found[line] - {"[unknown]"} for line in lines} == {
        line: {f"main {line}"} for line in lines}


def test_stacks_and_mappings(memprof, program, tmp_path):
    memprof("record", "--no-heap", "--", program("heap_user.c"), "places")
    rows = tally(memprof, "memprof.data", "locked,object,pid")
    objects = {(name, re.search(r"\d+", tid)[0]) for locked, name, tid in rows if locked == "Yes"}
    assert sum(name == f"stack of thread {tid}" for name, tid in objects) == 2
    assert f"shared mapping of {tmp_path}/table.bin" in dict(objects)


def test_jit_code_is_named_by_its_map_file(memprof, tmp_path):
    code = 0x7f0000000000
    (tmp_path / "tmp").mkdir()
    (tmp_path / f"tmp/perf-{PID}.map").write_text(
        f"{code + 0x100:x} 40 LazyCompile:*add app.js:3\nnonsense\n{code:#x} 0x20 first\n")
    file = PerfFile().process()
    file.mmap(code, 0x1000, "//anon", code=True)
    for offset in (0x10, 0x100, 0x13f, 0x140):
        file.sample(ip=code + offset)
    symbols = tally(memprof, file.write(tmp_path / "f"), "symbol", "--symfs", tmp_path)
    assert (symbols["first"], symbols["LazyCompile:*add app.js:3"]) == (1, 2)


class KernelFile(PerfFile):
    """A recording of this machine's kernel release, with its code at `text`."""

    def __init__(self, text):
        super().__init__()
        self.process()
        self.record(1, self.pack("IIQQQ", 2**32 - 1, 0, text, 1 << 26, text)
                    + b"[kernel.kallsyms]_text".ljust(64, b"\0"), misc=1)

    def _features(self, attrs):
        return {**super()._features(attrs), 4: self._text(os.uname().release)}


@pytest.mark.parametrize("moved", [0, 1 << 21])
def test_kallsyms_serves_only_a_kernel_that_has_not_moved(memprof, tmp_path, moved):
    with open("/proc/kallsyms") as listing:
        at = {line.split()[2]: int(line.split()[0], 16) for line in listing}
    if not at.get("_text"):
        pytest.skip("kernel addresses are hidden")
    file = KernelFile(at["_text"] + moved)
    file.sample(misc=1, ip=at["schedule"] + moved)
    symbol, = tally(memprof, file.write(tmp_path / "f"), "symbol")
    assert symbol.startswith("0x") if moved else symbol == "schedule"


def test_the_kernel_is_named_by_vmlinux(memprof, tmp_path):
    linked, loaded = 0xffffffff81000000, 0xffffffff9a000000
    (tmp_path / "vmlinux.c").write_text(
        "void _text(void) {}\nvoid schedule(void) {}\nstruct { long lock, count; } runqueue;\n")
    kernel = build(tmp_path / "vmlinux.c", tmp_path,
                   f"gcc -nostdlib -static -fno-pie -mcmodel=kernel -Wl,-e,_text,-Ttext={linked:x}")
    symbols = subprocess.check_output(["nm", kernel], text=True).splitlines()
    at = {line.split()[2]: int(line.split()[0], 16) - linked + loaded for line in symbols}
    file = KernelFile(loaded)
    file.sample(misc=1, ip=at["schedule"], addr=at["runqueue"] + 8)
    assert tally(memprof, file.write(tmp_path / "f"), "symbol,data", "--vmlinux", kernel) == {
        ("schedule", "runqueue.count"): 1}


def test_names_outlast_the_binary(memprof, program, tmp_path):
    def names():
        return tally(memprof, "memprof.data", "symbol,srcline,data,alloc_site")

    binary = memprof.install(program("shapes.c"))
    memprof("record", "--", binary)
    before = names()
    assert "conn->stats.tx" in {row[2] for row in before}
    binary.write_bytes(program("shapes.c", "-O0").read_bytes())
    assert names() == before
    binary.unlink()
    assert names() == before
    assert "stack_of_caller" in run_perf("report", "-i", "memprof.data", "--stdio", "--sort", "sym",
                                         directory=tmp_path).stdout

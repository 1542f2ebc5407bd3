"""Live samples get the right symbols and lines, however the program was built or started."""

import shutil
import subprocess

import pytest

from support.reports import tally
from support.runner import ROOT

ENOUGH = 20  # samples, of the several hundred that a scene yields


def seen(memprof, keys, *options):
    """The rows of the last recording, without those that have only a few stray samples."""
    return {row for row, samples in tally(memprof, "memprof.data", keys, *options).items()
            if samples >= ENOUGH}


def source_line(marker):
    lines = (ROOT / "tests/programs/scenes.c").read_text().splitlines()
    number, = [at for at, line in enumerate(lines, 1) if f"line: {marker}" in line]
    return f"scenes.c:{number}"


@pytest.mark.parametrize("flags", ["-pie -fPIE", "-no-pie", "-static", "-static-pie", "-gdwarf-4",
                                   "-gz", "-O0"])
def test_code_and_data_are_named(memprof, program, flags):
    memprof("record", "--", program("scenes.c", *flags.split()))
    assert ("scenes", "count_plain", source_line("plain"), "plain+0x18", "Yes") in seen(
        memprof, "dso,symbol,srcline,symbol_daddr,locked")


def test_a_stripped_program_still_gives_addresses(memprof, program):
    symbols = subprocess.check_output(["nm", program("scenes.c", "-no-pie")], text=True)
    start, = [int(line.split()[0], 16) for line in symbols.splitlines() if line.endswith(" plain")]
    memprof("record", "--", program("scenes.c", "-no-pie", "-s"))
    assert ("scenes", hex(start + 0x18)) in seen(memprof, "dso,symbol_daddr")


def test_an_ordinary_user_can_record(user_memprof, program):
    user_memprof("record", "--", user_memprof.install(program("scenes.c")), "threads")
    assert {"plain+0x18", "in_thread+0x0"} <= seen(user_memprof, "symbol_daddr")


def test_threads_are_followed(memprof, program):
    memprof("record", "--", program("scenes.c"), "threads")
    assert {("scenes", "plain+0x18"), ("helper", "in_thread+0x0")} <= seen(
        memprof, "comm,symbol_daddr")


def test_forks_are_followed(memprof, program):
    memprof("record", "--", program("scenes.c"), "fork")
    pid_of = dict(seen(memprof, "symbol_daddr,pid"))
    assert pid_of["plain+0x18"] != pid_of["in_child+0x0"]


def test_execs_are_followed(memprof, program):
    second = program("scenes.c", "-no-pie", "-O1", name="second")
    memprof("record", "--", program("scenes.c", "-no-pie"), "exec", second, "inlined")
    assert {("scenes", "scenes", "plain+0x18"), ("second", "second", "in_inlined+0x0")} <= seen(
        memprof, "comm,dso,symbol_daddr")


def test_libraries_loaded_in_turn_keep_their_own_names(memprof, program):
    libraries = [program("plugin.c", "-shared", "-fPIC", f"-DCOUNTER={name}", name=f"{name}.so")
                 for name in ("first", "second")]
    memprof("record", "--", program("scenes.c"), "dlopen", *libraries)
    assert {("first.so", "plugin_run", "first+0x0"), ("second.so", "plugin_run", "second+0x0")} <= (
        seen(memprof, "dso,symbol,symbol_daddr"))


def test_accesses_inside_memcpy(memprof, program):
    memprof("record", "--", program("scenes.c"), "memcpy")
    rows = tally(memprof, "memprof.data", "dso,symbol_daddr")
    copying = sum(samples for (dso, data), samples in rows.items()
                  if dso.startswith("libc") and data.startswith(("copy_from+", "copy_to+")))
    assert copying > sum(rows.values()) / 2


def test_accesses_inside_locks(memprof, program):
    memprof("record", "--", program("scenes.c"), "locks")
    rows = tally(memprof, "memprof.data", "dso,symbol_daddr")
    for lock in ("spinlock+", "mutex+"):
        assert sum(samples for (dso, data), samples in rows.items()
                   if dso.startswith(("libc", "libpthread")) and data.startswith(lock)) >= ENOUGH


def test_inlined_code_has_its_own_line(memprof, program):
    memprof("record", "--", program("scenes.c"), "inlined")
    assert (source_line("inlined"), "in_inlined+0x0") in seen(memprof, "srcline,symbol_daddr")


def test_cpp_and_rust_names_are_demangled(memprof, program):
    memprof("record", "--", program("mangled.cpp"))
    assert {("shop::Till<int>::ring", "shop::orders+0x0"), ("store::legacy", "store::TOTAL+0x0"),
            ("store::modern", "store::TOTAL+0x0")} <= seen(memprof, "symbol,symbol_daddr")


def test_separate_debug_file(memprof, program, tmp_path):
    binary = memprof.install(program("scenes.c"))
    for options in (["--only-keep-debug", binary, "scenes.debug"],
                    ["--strip-all", "--add-gnu-debuglink=scenes.debug", binary]):
        subprocess.run(["objcopy", *options], cwd=tmp_path, check=True)
    memprof("record", "--", binary)
    expected = ("count_plain", source_line("plain"), "plain+0x18")
    assert expected in seen(memprof, "symbol,srcline,symbol_daddr")
    (tmp_path / "scenes.debug").unlink()
    assert expected not in seen(memprof, "symbol,srcline,symbol_daddr")


def test_a_rebuilt_program_lends_no_names_but_its_copy_does(memprof, program, tmp_path):
    binary = memprof.install(program("scenes.c"))
    memprof("record", "--no-buildid-cache", "--", binary)
    copy = tmp_path / "root" / binary.relative_to("/")
    copy.parent.mkdir(parents=True)
    binary.rename(copy)
    shutil.copy(program("scenes.c", "-O0"), binary)
    warning = memprof("report").stderr
    assert "--symfs" in warning and str(binary) in warning
    assert all(symbol.startswith("0x") for symbol in seen(memprof, "symbol"))
    assert "count_plain" in seen(memprof, "symbol", "--symfs", "root")

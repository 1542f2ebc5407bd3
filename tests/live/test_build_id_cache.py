"""The build-id cache: its limit, which copies go, and that perf's stay."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.reports import run_perf, tally

MIB = 1 << 20


@pytest.fixture
def binaries(memprof, program):
    """binaries("a", "b") makes programs of 10 MiB, each with a build-id of its own."""
    def make(*names):
        for name in names:
            built = program("scenes.c", f"-Wl,--build-id=0x{20 * name.encode().hex()}")
            os.truncate(shutil.copy(built, memprof.directory / name), 10 * MIB)
    return make


def record(memprof, name, limit="28M"):
    """The usual limit has room for two of the programs, beside the C library."""
    return memprof("record", "-o", f"{name}.data", f"./{name}",
                   env={"MEMPROF_CACHE_SIZE": limit}).stderr


def copies(memprof):
    folder = memprof.directory / ".debug" / memprof.directory.relative_to("/")
    return {path.parts[-3]: path for path in folder.glob("*/*/elf")}


def assert_consistent(memprof):
    cache = memprof.directory / ".debug"
    assert all(link.exists() for link in cache.glob(".build-id/*/*"))
    assert not [path for path in cache.rglob("*") if path.is_dir() and not any(path.iterdir())]


def perf_record(memprof, name):
    run_perf("record", "-e", "cpu-clock:u", "-o", "perf.data", f"./{name}",
             directory=memprof.directory)


def test_the_least_recently_used_copy_goes(memprof, binaries):
    binaries("a", "b", "c")
    record(memprof, "a")
    first = copies(memprof)["a"].stat()
    for name in "bac":
        assert "not kept" not in record(memprof, name)
    assert set(copies(memprof)) == {"a", "c"}
    assert copies(memprof)["a"].stat().st_mtime_ns == first.st_mtime_ns
    assert_consistent(memprof)
    (memprof.directory / "a").unlink()
    assert tally(memprof, "a.data", "symbol")["count_plain"] > 0


def test_a_binary_over_the_limit_gets_a_note(memprof, binaries):
    binaries("b")
    note = record(memprof, "b", limit="9 MiB")
    assert "/b (10.0 MiB) is not kept" in note and "limit of 9 MiB" in note
    assert "MEMPROF_CACHE_SIZE" in note and "b" not in copies(memprof)


def test_a_recording_does_not_evict_its_own_binaries(memprof, binaries):
    binaries("a", "b")
    note = memprof("record", "sh", "-c", "./a; ./b", env={"MEMPROF_CACHE_SIZE": "18M"}).stderr
    assert len(copies(memprof)) == 1 and "with this recording's other binaries" in note


@pytest.mark.parametrize("limit", [" 28 MB ", "28m\r", "28MIB", "0.027g"])
def test_a_limit_as_people_type_it(memprof, binaries, limit):
    binaries("a", "b", "c")
    for name in "abc":
        record(memprof, name, limit)
    assert set(copies(memprof)) == {"b", "c"}


@pytest.mark.parametrize("limit", ["lots", "-1", "5X", "nan", "1,5G", "5 M B"])
def test_a_limit_that_is_no_size(memprof, binaries, limit):
    binaries("a")
    assert f"not '{limit}'" in record(memprof, "a", limit) and not copies(memprof)


def test_perfs_copies_stay_and_so_do_ours_that_it_has_used(memprof, binaries):
    binaries("a", "b", "c", "d")
    perf_record(memprof, "a")
    record(memprof, "b")
    perf_record(memprof, "b")
    if not (copies(memprof)["b"].parent / "probes").exists():
        pytest.skip("this perf leaves no sign that it has used a copy")
    for name in "acd":
        record(memprof, name, limit="18M")
    assert set(copies(memprof)) == {"a", "b", "d"}
    assert_consistent(memprof)


def test_a_file_put_in_place_of_our_copy_stays(memprof, binaries):
    binaries("a", "b")
    record(memprof, "a")
    copy = copies(memprof)["a"]
    copy.unlink()
    copy.hardlink_to(memprof.directory / "a")
    record(memprof, "b", limit="18M")
    assert set(copies(memprof)) == {"a", "b"}


@pytest.mark.parametrize("by_perf", [False, True])
def test_a_stripped_copy_gives_way_only_if_it_is_ours(memprof, binaries, by_perf):
    binaries("a")
    subprocess.run(["strip", memprof.directory / "a"], check=True)
    (perf_record if by_perf else record)(memprof, "a")
    (memprof.directory / "a").unlink()
    binaries("a")
    assert ("perf buildid-cache --update" in record(memprof, "a")) == by_perf
    assert (copies(memprof)["a"].stat().st_size < 10 * MIB) == by_perf


def test_recorders_at_once_keep_the_limit(memprof, binaries):
    binaries(*"abcde")
    with ThreadPoolExecutor(5) as pool:
        messages = "".join(pool.map(lambda name: record(memprof, name), "abcde"))
    assert "cannot keep" not in messages and len(copies(memprof)) == 2
    for name, copy in copies(memprof).items():
        assert copy.read_bytes() == (memprof.directory / name).read_bytes()
    assert_consistent(memprof)

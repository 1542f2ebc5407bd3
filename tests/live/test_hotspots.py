"""Running loops with a known fault get its fix first, and lose it once the fix is made."""

import pytest

from support.programs import PROGRAMS, build, marked
from support.reports import actions, tally
from support.runner import ROOT

pytestmark = pytest.mark.alone


@pytest.fixture
def hotspots_in(memprof, tmp_path):
    def record(function, *args, style="gcc -O2"):
        program = build(PROGRAMS / "slow_loops.c", tmp_path, style)
        return [hotspot for hotspot in memprof.json("report", "--", program, *args)["hotspots"]
                if hotspot["symbol"].startswith(function)]
    return record


@pytest.mark.parametrize("style", ["gcc -O2", "clang -O2"])
def test_a_struct_is_split_however_its_loop_is_unrolled(hotspots_in, style, plain_build):
    first, = hotspots_in("sum_orders", "orders", style=style)
    assert actions(first)[0] == "split-struct"
    assert (first["pattern"], first["stride"]) == ("strided", 192)
    assert (first["type"], first["members"]) == ("struct order", ["quantity", "price"])
    assert first["srcline"] == marked("slow_loops.c", "orders")
    assert first["line_use"] == 8 / 64 and first["page_size"] and not first["pattern_inferred"]


def test_a_column_walk_names_both_loops(hotspots_in, plain_build):
    first, = hotspots_in("sum_columns", "columns")
    assert (actions(first), first["stride"]) == (["interchange-loops"], 16400)
    assert [first["loop_srcline"], first["outer_loop_srcline"]] == [
        marked("slow_loops.c", loop) for loop in ("inner", "outer")]


def test_a_column_walk_whose_samples_lose_their_address(hotspots_in, plain_build):
    first, = hotspots_in("sum_rows", "rows")
    assert (actions(first), first["stride"]) == (["interchange-loops"], 4000)


def test_a_conflict_goes_with_its_padding(hotspots_in):
    first, = hotspots_in("sum_columns", "conflict")
    assert (actions(first)[0], first["fixes"][0]["size"]) == ("pad-stride", 4160)
    assert hotspots_in("sum_columns", "conflict", "fixed") == []


def test_aligned_arrays_conflict(hotspots_in, plain_build):
    first, = hotspots_in("mix_channels", "channels")
    assert (actions(first), first["pattern"]) == (["pad-stride"], "sequential")


def test_a_list_is_a_chase(hotspots_in, plain_build):
    first, = hotspots_in("sum_list", "list")
    assert (actions(first)[0], first["pattern"]) == ("flatten", "pointer-chase")


def test_huge_pages_are_advised_until_they_are_used(hotspots_in, memprof, plain_build):
    first, = hotspots_in("follow_table", "table")
    assert (actions(first), first["pattern"]) == (["huge-pages"], "random")
    assert memprof.json("report")["huge_pages_may_help"]
    after = hotspots_in("follow_table", "table", "fixed")
    if "2M" not in tally(memprof, "memprof.data", "data_page_size"):
        pytest.skip("the kernel gave no huge pages")
    assert [(actions(hotspot), hotspot["page_size"]) for hotspot in after] == [([], 2 << 20)]


def test_lookups_that_wait_in_turn_are_prefetched_once(hotspots_in, plain_build):
    first, = hotspots_in("look_up", "lookups")
    assert actions(first) == ["prefetch", "huge-pages"]
    assert not any("prefetch" in actions(hotspot)
                   for hotspot in hotspots_in("look_up", "lookups", "fixed"))


def test_the_example_and_its_fix(memprof, program, plain_build):
    report = memprof.json("report", "--duration", "0.4s", "--",
                          program(ROOT / "examples" / "particles.c"))
    first = report["hotspots"][0]
    assert (first["data"], actions(first)) == ("particles[*].mass", ["split-struct"])
    assert report["members"][0]["member"] == "particles[*].mass"
    proposal = memprof.json("layout", "particle")["proposal"]
    assert [member["name"] for member in proposal["members"] if not member["cold"]] == ["mass"]
    twin = memprof.json("report", "--", program(ROOT / "examples" / "particles_fixed.c"))
    assert twin["hotspots"] == []

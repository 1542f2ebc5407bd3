"""memprof diff: what is matched across builds, and what counts as a change."""

import csv
import random

import pytest

from support.busy_machine import record_on_two_cpus
from support.recordings.perffile import HEAP, LOAD_HITM, PerfFile


def changes(memprof, old, new, *options, key="object"):
    paths = [side.write(memprof.directory / name) for side, name in ((old, "old"), (new, "new"))]
    report = memprof.json("diff", *options, *paths)
    return sorted((row[key].split(":")[0], row["change"])
                  for row in report["rows" if options else "findings"])


@pytest.mark.parametrize("soft", [False, True], ids=["hardware", "soft"])
@pytest.mark.parametrize("before, after, expected", [
    (400, 0, "gone"), (0, 400, "new"), (600, 200, "better"), (200, 600, "worse"),
    (400, 420, "unchanged"), (30, 0, "unchanged")])
def test_each_kind_of_change_across_an_edit(memprof, fake_run, soft, before, after, expected):
    old = fake_run(soft=soft).contend("alpha", before).contend("beta", 600).rest(1400 - before)
    new = fake_run("-DEDITED", soft=soft, pid=300).contend("alpha", after).contend("beta", 600)
    assert old.at["alpha"] != new.at["alpha"] and old.at["first"] != new.at["first"]
    assert changes(memprof, old, new.rest(1400 - after)) == [("alpha", expected),
                                                             ("beta", "unchanged")]


def test_other_data_at_the_same_address_is_another_finding(memprof, fake_run):
    old, new = fake_run(), fake_run("-Dalpha=omega")
    assert old.at["alpha"] == new.at["omega"]
    assert changes(memprof, old.contend("alpha", 500), new.contend("omega", 500)) == [
        ("alpha", "gone"), ("omega", "new")]


@pytest.mark.parametrize("soft", [False, True], ids=["by-code", "by-allocation"])
def test_a_heap_block_is_matched_wherever_it_lies(memprof, fake_run, soft):
    old, new = fake_run(soft=soft), fake_run("-DEDITED", soft=soft, heap=HEAP + 0x7654000)
    (_, change), = changes(memprof, old.contend("block", 500), new.contend("block", 500))
    assert change == "unchanged"


def test_a_block_is_matched_by_its_allocation_site_when_its_users_are_renamed(memprof, fake_run):
    renamed = ("-Dfirst=one", "-Dsecond=two")
    for flags, expected in (((), ["unchanged"]), (("-Dmake_pair=other",), ["gone", "new"])):
        new = fake_run(*renamed, *flags, soft=True, functions=("one", "two"),
                       allocator="other" if flags else "make_pair")
        old = fake_run(soft=True).contend("block", 500)
        found = changes(memprof, old, new.contend("block", 500))
        assert sorted(change for _, change in found) == expected


def test_two_bugs_of_one_block_and_one_function_stay_apart(memprof, fake_run):
    def run(*bugs):
        side = fake_run(soft=True)
        for offset, function in bugs:
            for turn in range(600):
                side.access(turn % 2, side.at["block"] + offset + 8 * (turn % 2), LOAD_HITM,
                            block=True, ip=side.at[function])
        return side.rest(2000 - 600 * len(bugs))
    found = changes(memprof, run((0, "both"), (64, "both_later")), run((64, "both_later")))
    assert [change for _, change in found] == ["gone", "unchanged"]
    assert "*one in " in memprof("diff", "old", "new").stdout


def test_false_sharing_that_gives_way_to_true_sharing(memprof, fake_run):
    old, new = fake_run().contend("alpha", 500), fake_run().contend("alpha", 500, gap=0)
    assert changes(memprof, old, new) == [("alpha", "gone"), ("alpha", "new")]


def test_a_share_that_rises_because_another_cost_went_is_no_worse(memprof, fake_run):
    def sides():
        return (fake_run(soft=True).contend("alpha", 1500).contend("beta", 300).rest(200),
                fake_run(soft=True).contend("beta", 300).rest(200))
    assert changes(memprof, *sides()) == [("alpha", "gone"), ("beta", "unchanged")]
    assert "the time behind it did not" in " ".join(memprof("diff", "old", "new").stdout.split())
    assert changes(memprof, *sides(), "--sort", "object") == [
        ("alpha", "gone"), ("beta", "unchanged"), ("quiet", "unchanged")]


def test_chance_is_no_change(memprof, fake_run):
    chance = random.Random(1)

    def run():
        alpha = sum(chance.random() < 0.2 for _ in range(150))
        return fake_run().contend("alpha", alpha).rest(150 - alpha)
    for _ in range(10):
        assert changes(memprof, run(), run()) == [("alpha", "unchanged")]


@pytest.mark.parametrize("blind, phrase", [
    (lambda side: side.rest(40), "too few samples"),
    (lambda side: side.rest(900, cpu=0), "one CPU"),
], ids=["thin", "one-cpu"])
def test_a_run_that_could_show_nothing_proves_no_fix(memprof, fake_run, blind, phrase):
    old = fake_run().contend("alpha", 500)
    assert changes(memprof, old, blind(fake_run())) == [("alpha", "unknown")]
    text = " ".join(memprof("diff", "old", "new").stdout.split())
    assert "new recording cannot be judged" in text and phrase in text


def test_the_text_leads_with_the_answer_and_gives_the_run_time(memprof, fake_run, tmp_path):
    fake_run(soft=True).contend("alpha", 3000).rest(1000).write(tmp_path / "old")
    fake_run(soft=True).rest(1000).write(tmp_path / "new", cpus_busy=1)
    text = memprof("diff", "old", "new").stdout
    assert text.startswith("1 gone.\n") and max(map(len, text.splitlines())) <= 100
    row, = [line.split() for line in text.splitlines() if line.startswith("gone")]
    assert row[:3] == ["gone", "75%", "-"] and "alpha:" in row and row[-1].startswith("fake_run.c:")
    assert "0.50 s" in text and "0.25 times as long" in text
    assert "kept 2.0 CPUs busy, and the new 1.0" in text
    row, = csv.DictReader(memprof("diff", "old", "new", "--format", "csv").stdout.splitlines())
    assert (row["change"], float(row["old_share"]), row["new_samples"]) == ("gone", 0.75, "0")


def test_sort_compares_any_report(memprof, fake_run):
    old = fake_run().contend("alpha", 800).rest(200)
    new = fake_run("-DEDITED").contend("alpha", 200)
    assert changes(memprof, old, new.rest(800), "--sort", "snoop", key="snoop") == [
        ("HitM", "better"), ("N/A", "unchanged"), ("None", "worse")]


@pytest.mark.parametrize("key", ["pid", "tgid", "dcacheline", "symbol_daddr", "data", "object",
                                 "alloc_site", "symbol"])
def test_ids_and_addresses_are_no_change(memprof, fake_run, key):
    sides = (fake_run("-g0", soft=True),
             fake_run("-g0", "-DEDITED", soft=True, pid=300, heap=2 * HEAP))
    found = changes(memprof, *(side.contend("block", 400).contend("alpha", 400) for side in sides),
                    "--sort", key, key=key)
    assert {change for _, change in found} == {"unchanged"}


def test_misuse(memprof, fake_run, tmp_path):
    fake_run().rest(200).write(tmp_path / "old")
    fake_run(soft=True).rest(200).write(tmp_path / "new")
    assert "two recordings" in memprof("diff", "old", status=2).stderr
    assert "absent" in memprof("diff", "old", "absent", status=1).stderr
    assert "same engine" in memprof("diff", "old", "new", status=1).stderr


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("args", [["diff", "old", "old"], ["c2c", "-i", "old"], ["c2c", "true"]])
def test_a_report_never_replaces_any_recording(memprof, fake_run, tmp_path, args, big_endian):
    fake_run().rest(200).write(tmp_path / "old")
    before = PerfFile(big_endian=big_endian).write(tmp_path / "other").read_bytes()
    assert "overwrite" in memprof(args[0], "-o", "other", *args[1:], status=2).stderr
    assert (tmp_path / "other").read_bytes() == before


def test_a_real_fix_on_real_hardware(memprof, recordings):
    old, new = (recordings / "mem" / f"c2c_coffeelake_{name}_6.8.perf.data"
                for name in ("false_sharing", "fixed"))
    assert [row["change"] for row in memprof.json("diff", old, new)["findings"]] == ["gone"]


def test_the_demo_and_its_fix(memprof, demo):
    bug, fix = demo
    for name, binary in (("bug", bug), ("again", bug), ("fix", fix)):
        record_on_two_cpus(memprof, "c2c", "-i", name, "--duration", "0.5", "--", binary)
    gone, = memprof.json("diff", "bug", "fix")["findings"]
    assert (gone["change"], gone["verdict"], gone["new"]) == ("gone", "false-sharing", None)
    assert gone["object"].startswith("stats:")
    assert memprof("diff", "bug", "again").stdout.startswith("No change")
    tripped = memprof("c2c", "-i", "bug", "--fail-on", "false-sharing", status=3)
    assert "stats.rx_packets" in tripped.stderr
    assert "gate passed" in memprof("c2c", "--fail-on", "false-sharing", "--min-share", "5%", "--",
                                    fix).stderr

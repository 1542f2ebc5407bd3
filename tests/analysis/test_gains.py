"""Gains from made-up experiments, whose truth is known."""

import csv
import io
import random

import pytest

from support.recordings.measured_run import MeasuredRun, Place
from support.recordings.notes import PROBE, ROUND_TRIPS, note, probe, words as note_words
from support.recordings.typical import measured_file
from support.reports import fits_the_page, words

REST = Place("quiet", "main", 40, 40)
ONE_BUG = [Place("alpha", "first", 60, 20), REST]
HARMLESS = [Place("alpha", "first", 60, 60), REST]
# The line with the most time on it is not the one that is worth fixing.
TWO_BUGS = [Place("alpha", "first", 50, 45), Place("beta", "second", 35, 5),
            Place("quiet", "main", 15, 15)]


@pytest.fixture
def measured(fake_run, tmp_path):
    """measured(places, **options) writes a recording of one phase."""
    def write(places, name="memprof.data", seed=1, **options):
        run = MeasuredRun(fake_run(soft=True), seed).phase(places, **options)
        return run.write(tmp_path / name)
    return write


def gains(report):
    return {line["accesses"][0]["data"].split(".")[0]: line["gain"]["estimate"]
            for line in report["lines"]}


def test_the_headline_gives_the_gain_and_its_interval(memprof, measured):
    measured(ONE_BUG)
    line, = memprof.json("c2c")["lines"]
    gain = line["gain"]
    assert gain["estimate"] == pytest.approx(0.4, abs=0.01) and line["gain_unknown"] is None
    assert 0.3 < gain["low"] < 0.4 < gain["high"] < 0.5 < line["cost"]
    text = memprof("c2c").stdout
    assert (f"#1  FALSE SHARING  fixing it saves 40% of CPU time (measured: "
            f"{100 * gain['low']:.0f} to {gain['high']:.0%})") in text
    assert fits_the_page(text) and "--measure" not in text


def test_findings_rank_by_their_own_gains_which_add_up(memprof, measured):
    measured(TWO_BUGS, experiments=100)
    report = memprof.json("c2c")
    assert list(gains(report)) == ["beta", "alpha"]
    assert report["lines"][0]["cost"] < report["lines"][1]["cost"]
    assert gains(report) == pytest.approx({"beta": 0.3, "alpha": 0.05}, abs=0.03)
    assert sum(gains(report).values()) == pytest.approx(0.35, abs=0.01)


def test_phases_count_by_their_length_and_keep_their_own_pace(memprof, fake_run, tmp_path):
    run = MeasuredRun(fake_run(soft=True))
    run.phase([Place("alpha", "first", 100, 20)], experiments=10)
    run.sample([REST], 600, threads=1)
    run.phase([Place("beta", "second", 100, 50)], experiments=20, scale=50)
    run.write(tmp_path / "memprof.data")
    assert gains(memprof.json("c2c")) == pytest.approx({"alpha": 0.2, "beta": 0.25}, abs=0.015)


def test_hot_but_harmless_sharing_gains_nothing_and_passes_the_gate(memprof, measured):
    measured(HARMLESS)
    line, = memprof.json("c2c", "--fail-on", "false-sharing")["lines"]
    assert line["cost"] > 0.5 and line["gain"]["estimate"] < 0.01 and not line["fails_gate"]


def test_the_gate_trips_on_the_gain(memprof, measured):
    measured(ONE_BUG)
    memprof("c2c", "--fail-on", "false-sharing", "--min-share", "45%")
    told = memprof("c2c", "--fail-on", "false-sharing", "--min-share", "35%", status=3).stderr
    assert "fixing it saves 40%" in words(told)


def test_time_that_rivals_were_held_up_is_made_up_for(memprof, measured):
    measured(ONE_BUG, rival_absent=0.2)
    assert gains(memprof.json("c2c"))["alpha"] == pytest.approx(0.4, abs=0.01)


def test_trials_that_lacked_their_rival_are_left_out(memprof, fake_run, tmp_path):
    run = MeasuredRun(fake_run(soft=True)).phase(ONE_BUG).phase(ONE_BUG, 10, rival_absent=1)
    run.write(tmp_path / "memprof.data")
    assert gains(memprof.json("c2c"))["alpha"] == pytest.approx(0.4, abs=0.01)


def test_an_even_counter_is_preferred_to_a_fine_one(memprof, measured):
    measured(ONE_BUG, decoy=True, scale=0.002)
    assert gains(memprof.json("c2c"))["alpha"] == pytest.approx(0.4, abs=0.02)


def test_about_nine_intervals_in_ten_hold_the_truth_and_are_not_idly_wide(memprof, measured):
    held, errors, margins = 0, [], []
    for seed in range(60):
        measured(ONE_BUG, seed=seed, experiments=8, jitter=0.2)
        gain = memprof.json("c2c")["lines"][0]["gain"]
        held += gain["low"] <= 0.4 <= gain["high"]
        errors.append(gain["estimate"] - 0.4)
        margins.append(gain["high"] - gain["estimate"])
    assert held >= 50 and abs(sum(errors)) / 60 < 0.025
    assert sum(margins) < 3 * sum(map(abs, errors))


@pytest.mark.parametrize("options, reason, remedy", [
    (dict(sleeps=True), "the threads wait for each other", "Time the fix"),
    (dict(counted=False), "the threads' progress cannot be seen", "--progress FUNCTION"),
    (dict(shared=True), "the threads' progress cannot be seen", "--progress FUNCTION"),
    (dict(experiments=3), "threads ran side by side too briefly for experiments", "Record for"),
    (dict(outcome=1), "the threads could not be paused", "ptrace"),
    (dict(outcome=2), "a thread blocks every signal that could pause it", "SIGURG"),
], ids=lambda value: next(iter(value)) if isinstance(value, dict) else "")
def test_no_figure_is_given_without_ground(memprof, measured, options, reason, remedy):
    measured(ONE_BUG, **options)
    line, = memprof.json("c2c")["lines"]
    assert (line["gain"], line["gain_unknown"]) == (None, reason)
    text = words(memprof("c2c").stdout)
    assert "up to" in text and "saves 0" not in text and reason in text and remedy in text
    memprof("c2c", "--fail-on", "false-sharing", status=3)


@pytest.mark.parametrize("polling", [200, 100_000])
def test_a_thread_that_is_slower_alone_is_waiting(memprof, measured, polling):
    measured([Place("alpha", "first", 60, 20), Place("quiet", "main", 40, polling)])
    assert memprof.json("c2c")["lines"][0]["gain_unknown"] == "the threads wait for each other"


@pytest.mark.parametrize("bug", [[], [Place("alpha", "first", 20, 5)]], ids=["clean", "beside"])
def test_slowdown_that_no_finding_explains_is_told_with_its_instructions(memprof, measured, bug):
    steady = Place("quiet", "main", 10 if bug else 30, 10 if bug else 30)
    measured([*bug, Place("block", "both", 70, 40), steady], experiments=60)
    report = memprof.json("c2c")
    assert report["experiments"]["unexplained"]["estimate"] == pytest.approx(0.3, abs=0.03)
    worst = report["experiments"]["instructions"][0]
    assert worst["symbol"] == "both" and worst["srcline"].startswith("fake_run.c:")
    assert gains(report) == pytest.approx({"alpha": 0.15} if bug else {}, abs=0.03)
    assert "No finding explains" in memprof("c2c").stdout


def test_code_around_a_bug_that_is_slowed_by_it_counts_towards_its_gain(memprof, measured):
    measured([Place("alpha", "first", 60, 30), Place("quiet", "main", 40, 20)])
    report = memprof.json("c2c")
    assert gains(report)["alpha"] == pytest.approx(0.5, abs=0.01)
    assert report["experiments"]["instructions"] == []


def test_a_faint_bug_is_not_given_a_slowdown_that_it_cannot_cause(memprof, measured):
    measured([Place("alpha", "first", 6, 6), Place("quiet", "main", 94, 54)], experiments=60)
    report = memprof.json("c2c")
    assert gains(report)["alpha"] < 0.08 and report["experiments"]["unexplained"]["low"] > 0.25


def test_a_filter_leaves_no_gain(memprof, measured):
    measured(ONE_BUG)
    line, = memprof.json("c2c", "--symbols", "first")["lines"]
    assert (line["gain"], line["gain_unknown"]) == (None, "experiments cannot be filtered")


def test_a_report_without_experiments_says_how_to_get_them(memprof, fake_run, tmp_path):
    fake_run(soft=True).contend("alpha", 300).write(tmp_path / "memprof.data")
    report = memprof.json("c2c")
    assert report["experiments"] is None and report["lines"][0]["gain"] is None
    assert "--measure" in report["lines"][0]["gain_unknown"]
    assert "record with --measure" in words(memprof("c2c").stdout)
    assert "gain" not in memprof("c2c", "--format", "csv").stdout


def test_csv_has_the_gain(memprof, measured):
    measured(ONE_BUG)
    row = next(csv.DictReader(io.StringIO(memprof("c2c", "--format", "csv").stdout)))
    assert float(row["gain_low"]) < float(row["gain"]) < float(row["gain_high"])
    assert float(row["gain"]) == pytest.approx(0.4, abs=0.01) and row["gain_unknown"] == ""


def test_diff_compares_gains_where_both_sides_have_them(memprof, measured, fake_run, tmp_path):
    old, new = measured(ONE_BUG, "old"), measured(HARMLESS, "new")
    change, = memprof.json("diff", old, new)["findings"]
    assert change["change"] == "better" and change["new"]["cost"] > 0.5
    assert [change[side]["gain"] for side in ("old", "new")] == pytest.approx([0.4, 0], abs=0.01)
    assert "as measured" in words(memprof("diff", old, new).stdout)

    plain = MeasuredRun(fake_run(soft=True))
    plain.sample(ONE_BUG, 1800)
    change, = memprof.json("diff", plain.write(tmp_path / "plain"), new)["findings"]
    assert change["change"] == "unchanged" and change["new"]["gain"] is None
    assert "Record both with --measure" in words(memprof("diff", "plain", new).stdout)


@pytest.mark.parametrize("seed", range(30))
def test_any_words_in_a_trial_give_a_share_or_a_reason(memprof, tmp_path, seed):
    chance = random.Random(seed)
    odd = [0, 1, 2, 2**32, 2**63, 2**64 - 1]
    file = measured_file(lambda word: chance.choice(odd) if chance.random() < seed / 100 else word)
    line, = memprof.json("c2c", "-i", file.write(tmp_path / "data"))["lines"]
    gain = line["gain"]
    assert line["gain_unknown"] or 0 <= gain["low"] <= gain["estimate"] <= gain["high"] <= 1
    assert seed or gain["estimate"] == pytest.approx(0.5, abs=0.03)


def test_cost_follows_the_round_trip_that_was_timed(memprof, fake_run, tmp_path):
    def cost(*nanoseconds):
        run = fake_run(soft=True)
        for trip in nanoseconds:
            note(run.file, ROUND_TRIPS, note_words(run.file, 0, 0, trip, 0, 0))
        for _ in range(40):
            run.contend("alpha", 50)
            note(run.file, PROBE, probe(run.file, run.at["alpha"], run.at["first"], gap=1000))
        return memprof.json("c2c", "-i", run.write(tmp_path / "data"))["lines"][0]["cost"]

    assert 0.05 < cost(50) < cost(200) == cost(200, 50) < cost(500) == cost()

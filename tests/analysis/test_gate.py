"""The CI gate, and its suppression file. test_diff.py runs the gate on the demo and its fix."""

import pytest


@pytest.fixture
def gate(memprof, fake_run, tmp_path):
    """Runs c2c, by default on alpha (20%, false), a heap block (10%, false) and beta (8%, true)."""
    def run(*options, status, on=None, rules=None):
        on = on or fake_run(soft=True).contend("alpha", 200).contend("block", 100).contend(
            "beta", 80, gap=0).rest(620)
        on.write(tmp_path / "memprof.data")
        if rules is not None:
            (tmp_path / "rules").write_bytes(rules.encode() if isinstance(rules, str) else rules)
            options += ("--suppressions", "rules")
        return memprof("c2c", *options, status=status)
    return run


@pytest.mark.parametrize("kind, least, status", [
    ("false-sharing", "20%", 3), ("false-sharing", "21%", 0), ("true-sharing", "8%", 3),
    ("true-sharing", "9%", 0), ("any", "9%", 3), ("mixed", "0", 0),
    ("False_Sharing", "5 %", 3), (" TRUE SHARING , mixed\r", " 7.5% ", 3), ("any", "25", 0)])
def test_kinds_and_thresholds(gate, kind, least, status):
    result = gate("--fail-on", kind, "--min-share", least, status=status)
    assert ("gate failed" if status else "gate passed") in result.stderr
    assert "FALSE SHARING" in result.stdout and "gate" not in result.stdout


@pytest.mark.parametrize("samples, options, status", [
    (50, [], 3), (48, [], 0), (8, ["--min-share", "0.5%"], 3)])
def test_the_default_is_five_percent_and_any_other_holds(gate, fake_run, samples, options, status):
    gate("--fail-on", "any", *options, status=status,
         on=fake_run().contend("alpha", samples).rest(1000 - samples))


@pytest.mark.parametrize("kind", ["false-sharing", "true-sharing", "mixed"])
def test_mixed_trips_every_gate(gate, fake_run, kind):
    mixed = fake_run()
    mixed.at["tail"] = mixed.at["alpha"] + 32
    for _ in range(50):
        mixed.contend("alpha", 4).contend("tail", 4, gap=0)
    assert "is mixed" in gate("--fail-on", kind, status=3, on=mixed).stderr


def lossy(side):
    side.rest(200).file.lost(5000)
    return side


@pytest.mark.parametrize("build, least, phrase", [
    (lambda side: side.rest(99), "5%", "too few samples"),
    (lambda side: side.rest(300), "1%", "too few samples"),
    (lambda side: side.rest(900, cpu=1), "5%", "one CPU"),
    (lambda side: side.rest(900, addr=0), "5%", "data address"),
    (lambda side: side.contend("alpha", 2, weight=9000, data_src=0x200080184).rest(400), "0%",
     "cannot judge"),
    (lossy, "5%", "lost"),
], ids=["thin", "thin-for-the-threshold", "one-cpu", "no-addresses", "unproven", "lost"])
def test_what_cannot_be_judged_never_passes(gate, fake_run, build, least, phrase):
    result = gate("--fail-on", "any", "--min-share", least, status=1, on=build(fake_run()))
    assert "cannot judge" in result.stderr and phrase in result.stderr


def test_a_pass_that_says_little_says_so(memprof, fake_run, tmp_path):
    for busy in (1, 2):
        fake_run(soft=True).rest(500).write(tmp_path / "memprof.data", cpus_busy=busy)
        assert ("1.0 CPUs busy" in memprof("c2c", "--fail-on", "any").stderr) == (busy == 1)
    fake_run().rest(500, tid=101).write(tmp_path / "memprof.data")
    assert "only one thread" in memprof("c2c", "--fail-on", "any").stderr


def test_a_failed_command_never_passes(memprof):
    result = memprof("c2c", "--fail-on", "any", "--", "sh", "-c", "exit 7", status=1)
    assert "status 7" in result.stderr and "the command failed" in result.stderr


@pytest.mark.parametrize("format", ["json", "csv", "html"])
def test_every_format_is_written_before_the_gate_trips(gate, tmp_path, format):
    gate("--fail-on", "any", "--format", format, "-o", "out", status=3)
    assert "alpha.right" in (tmp_path / "out").read_text()


@pytest.mark.parametrize("options, phrase", [
    (["--fail-on", "slow"], "false-sharing"), (["--fail-on", ""], "false-sharing"),
    (["--min-share", "5%"], "--fail-on"), (["--fail-on", "any", "-d", "rmt"], "-d"),
    *((["--fail-on", "any", "--min-share", text], phrase) for text, phrase in (
        ("0.05", "ambiguous"), ("5,5%", "such as"), ("101%", "100"), ("nan", "such as")))])
def test_misuse(gate, options, phrase):
    assert phrase in gate(*options, status=2).stderr


@pytest.mark.parametrize("rule, accepted", [
    ("alpha", "a"), ("data: alpha.right", "a"), ("data: *a.l??t", "ab"), ("data: alp", ""),
    ("data: Alpha", ""), ("data: \\*", ""), ("type: pair", "ab"), ("type: struct pair", "ab"),
    ("type: int", ""), ("type: alpha", ""), ("alloc: make_pair", "h"), ("alloc: fake_run.c", "h"),
    ("alloc: fake_run.c:??", "h"), ("symbol: second", "ahb"), ("symbol: make_pair", ""),
    ("fake_run.c:??", "ahb"), ("srcline: fake_run.c:2", ""), ("srcline: fake_run.c", "ahb"),
    ("dso: fake_run", "ahb"), ("# alpha", ""), ("", "")])
def test_what_a_suppression_names(gate, memprof, rule, accepted):
    result = gate("--fail-on", "any", rules=rule, status=0 if len(accepted) == 3 else 3)
    assert ("rules:1 matched no finding" in result.stderr) == (rule[:1].isalpha() and not accepted)
    lines = memprof.json("c2c", "--fail-on", "any", "--suppressions", "rules", status=None)["lines"]
    assert [(line["suppressed"], line["fails_gate"]) for line in lines] == [
        (name in accepted, name not in accepted) for name in "ahb"]


def test_a_name_suppresses_as_a_report_shortens_it(gate, fake_run):
    name = "_ZN4shop6LedgerIlE4postEv"
    for rule, status in (("shop::Ledger<>::post", 0), ("shop::Ledger<long>::post", 0),
                         ("shop::Ledger<int>::post", 3)):
        side = fake_run(f"-Dfirst={name}", "-g0", functions=(name, "second"))
        gate("--fail-on", "any", rules=rule, status=status, on=side.contend("alpha", 400))


@pytest.mark.parametrize("rules", [
    "\ufeffdata: alpha\r\nalloc: make_pair\r\n", "# why\rdata: alpha\ralloc: make_pair",
    "\n\n\t DATA :alpha \t# why\n  \nAlloc:\tmake_pair  ", b"# Gr\xf6\xdfe\nalpha\nmake_pair\n",
    "data:\xa0alpha\xa0\nalloc: make_pair\xa0\xa0# why\n",
], ids=["windows", "cr", "loose", "latin-1-comment", "no-break-spaces"])
def test_suppressions_as_people_save_them(gate, rules):
    result = gate("--fail-on", "false-sharing", rules=rules, status=0)
    assert result.stdout.lower().count("suppress") == 2 and "matched no" not in result.stderr


@pytest.mark.parametrize("rules, phrase", [
    ("alpha\r\n\r\nfield: x\r\n", "rules:3: 'field: x'"), ("data:", "rules:1"),
    (b"data: gr\xf6\xdfe", "UTF-8"), ("alpha".encode("utf-16"), "UTF-8"),
    ("alpha\n".encode("utf-16-be"), "UTF-8")])
def test_a_bad_suppression_file_stops_the_run_before_it_starts(gate, rules, phrase):
    assert phrase in gate("--fail-on", "any", rules=rules, status=2).stderr


@pytest.mark.parametrize("path", ["absent", "."])
def test_an_unreadable_suppression_file(gate, path):
    assert "cannot read the suppressions" in gate("--suppressions", path, status=1).stderr


def test_the_suggested_lines_accept_their_findings_and_no_other(gate):
    told = gate("--fail-on", "any", status=3).stderr.splitlines()
    rules = [line.split("--suppressions: ")[1] for line in told]
    assert rules == ["data: alpha.left", "data: \\*word", "data: beta.left"]
    gate("--fail-on", "any", rules="\n".join(rules), status=0)
    assert gate("--fail-on", "any", rules=rules[1], status=3).stderr.count("gate failed") == 2

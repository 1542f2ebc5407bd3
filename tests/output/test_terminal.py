"""Colour, the pager and long names: on a terminal, and nowhere else."""

import contextlib
import re
import shutil
import subprocess

import pytest

from support.terminal import Terminal

COLOUR = re.compile(r"\033\[[\d;]*m")
MARKING_PAGER = "sed 's/^/paged:/'"
LONG_NAME = ("_ZN4shop6LedgerISt3mapINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESt6vectorI"
             "lSaIlEEEE4postEv")


@pytest.fixture
def on_terminal(memprof, fake_run, tmp_path):
    fake_run().contend("alpha", 400).rest(400).write(tmp_path / "memprof.data")

    def run(*args, status=0, **env):
        env.setdefault("PAGER", MARKING_PAGER)
        with Terminal([memprof.binary, *args], tmp_path, env) as terminal:
            return terminal.finish(status)
    return run


@pytest.mark.parametrize("options, env, coloured, paged", [
    ([], {}, True, True), ([], {"NO_COLOR": "1"}, False, True), ([], {"NO_COLOR": ""}, True, True),
    ([], {"TERM": "dumb"}, False, False), (["--color", " Never"], {}, False, True),
    (["--color", "always"], {"NO_COLOR": "1"}, True, True), (["--no-pager"], {}, True, False),
    ([], {"MEMPROF_PAGER": ""}, True, False), ([], {"PAGER": " "}, True, False),
    ([], {"MEMPROF_PAGER": MARKING_PAGER, "PAGER": "false"}, True, True),
    (["--format", "csv"], {}, False, False),
    (["--format", "json", "--color=always"], {}, False, False)])
def test_colour_and_pager(on_terminal, memprof, options, env, coloured, paged):
    text = on_terminal("c2c", *options, **env)
    assert ("\033[1;31m#1  FALSE SHARING" in text, "paged:" in text) == (coloured, paged)
    assert bool(COLOUR.search(text)) == coloured
    piped = memprof("c2c", *options).stdout
    assert COLOUR.sub("", text).replace("paged:", "") == COLOUR.sub("", piped)


def test_pipes_and_files_get_neither(on_terminal, memprof, tmp_path):
    assert on_terminal("c2c", "-o", "out") == ""
    piped = memprof("c2c", env={"TERM": "xterm", "PAGER": MARKING_PAGER}).stdout
    assert piped == (tmp_path / "out").read_text() and "\033" not in piped and "paged" not in piped
    assert "\033[" in memprof("c2c", "--color", "always").stdout


@pytest.mark.parametrize("pager", ["no-such-pager", "./memprof.data"])
def test_a_pager_that_cannot_run_loses_nothing(on_terminal, pager):
    assert "alpha.right" in on_terminal("c2c", PAGER=pager)


def test_the_gate_speaks_after_the_pager(on_terminal):
    last = on_terminal("c2c", "--fail-on", "any", status=3).splitlines()[-1]
    assert last.startswith("memprof: gate failed")


@pytest.mark.skipif(not shutil.which("less"), reason="less is not installed")
def test_less_shows_colour_and_outlives_ctrl_c(on_terminal, memprof, tmp_path):
    with Terminal([memprof.binary, "c2c"], tmp_path, {"LESS": "-Pswaiting"}) as terminal:
        assert "\033[1;31m#1  FALSE" in terminal.read_until("waiting\033")
        terminal.type("\x03")
        with pytest.raises(subprocess.TimeoutExpired):
            terminal.process.wait(0.3)
        for _ in range(100):  # less drops a key that comes while it deals with the signal
            terminal.type("q")
            with contextlib.suppress(subprocess.TimeoutExpired):
                terminal.process.wait(0.3)
                break
        terminal.finish()


@pytest.mark.parametrize("format", ["html", "pprof"])
def test_files_for_programs_stay_off_the_terminal(on_terminal, format):
    assert "-o" in on_terminal("report", "--format", format, status=2)


@pytest.mark.parametrize("args", [["c2c"], ["report"], ["report", "--sort", "symbol"],
                                  ["diff", "--sort", "symbol", "memprof.data", "memprof.data"]])
def test_long_cpp_names_lose_their_template_arguments(on_terminal, memprof, fake_run, tmp_path,
                                                      args):
    side = fake_run(f"-Dfirst={LONG_NAME}", "-g0", functions=(LONG_NAME, "second"))
    side.contend("alpha", 400).write(tmp_path / "memprof.data")
    text = on_terminal(*args, NO_COLOR="1", PAGER="")
    assert "shop::Ledger<>::post" in text and max(map(len, text.splitlines())) <= 100
    assert "std::vector<long, std::allocator<long> >" in memprof(*args, "--format", "json").stdout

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

    def run(*args, status=0, columns=120, **env):
        env.setdefault("PAGER", MARKING_PAGER)
        with Terminal([memprof.binary, *args], tmp_path, env, columns) as terminal:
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


@pytest.mark.parametrize("columns", [80, 60])
@pytest.mark.parametrize("args", [["c2c"], ["report"], ["report", "--sort", "symbol"], ["numa"],
                                  ["diff", "memprof.data", "memprof.data"], ["topology"]])
def test_text_fits_a_narrow_terminal(on_terminal, memprof, fake_run, tmp_path, args, columns):
    side = fake_run(f"-Dfirst={LONG_NAME}", functions=(LONG_NAME, "second"))
    side.contend("alpha", 400).rest(400).write(tmp_path / "memprof.data")
    text = on_terminal(*args, NO_COLOR="1", PAGER="", columns=columns)
    assert [line for line in text.splitlines() if len(line) > columns] == []
    assert text == on_terminal(*args, NO_COLOR="1", PAGER="", COLUMNS=f" {columns}")
    assert memprof(*args, env={"COLUMNS": "60"}).stdout == memprof(*args).stdout


@pytest.mark.parametrize("name, width, short", [
    ("pthread_mutex_lock < shop::ShardedMap<int>::add", 40,
     "pthread_mutex_lock < ShardedMap<>::add"),
    ("pthread_mutex_lock < shop::ShardedMap::add", 16, "ShardedMap::add"),
    ("rs::mutex_shards::{{closure}}::{{closure}}", 16, "rs::mutex_shards"),
    ("run(int, char const*) [clone ._omp_fn.0]", 12, "run()"),
    ("main.(*Metrics).serve", 18, "..(*Metrics).serve"),
    ("example.com/proxy/metrics.(*Conn).Read", 24, "..metrics.(*Conn).Read"),
    ("main.(*Counter[go.shape.[]int32_0]).Add", 18, "..(*Counter[]).Add"),
    ("pool-1-thread-12 (22045)", 14, "pool-..(22045)"),
    ("server->workers[3].stats.tx", 14, "..stats.tx"),
    ("a_very_long_file_name.cpp:120", 16, "a_very_lon..:120"),
    ("0.25 of libthing.so.1", 12, "0.25 of li.."), ("\u4e16\u754c" * 9, 7, "\u4e16\u754c..")])
def test_names_lose_what_matters_least(unit, name, width, short):
    assert unit("shorten", name, width).stdout == short + "\n"

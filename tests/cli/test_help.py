"""The help, the man pages and completion agree with each other, and with what is accepted."""

import functools
import re
import shlex
import shutil
import subprocess

import pytest

from support.runner import Memprof
from support.terminal import Terminal

SCREEN_LINES, SCREEN_COLUMNS = 44, 100


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"{tool} is not installed")


@pytest.fixture(scope="module")
def say(binary, tmp_path_factory):
    memprof = Memprof(binary, tmp_path_factory.mktemp("help"))
    return functools.cache(lambda *args: memprof(*args).stdout)


@pytest.fixture(scope="module")
def commands(say):
    names = re.findall(r"^  (\w+) ", say("--help"), re.M)
    assert {"record", "c2c", "diff"} < set(names)
    return names


def in_manual(say, command):
    """Each option's name, and what the value that it needs is called."""
    page = say("help", "--man", command).replace("\\-", "-")
    optional = r"(?:\[=\w+\]| (?:\[\w+\])?)"
    return dict(re.findall(rf"^\\fB\\&(?:-\w, )?(--[\w-]+){optional}(.*)$", page, re.M))


def complete_in_bash(say, *lines):
    script = say("help", "--bash")
    for words in lines:
        script += (f"COMP_WORDS=(memprof {shlex.join(words)}) COMP_CWORD={len(words)}\n"
                   'COMPREPLY=(); _memprof; echo "${COMPREPLY[*]}"\n')
    output = subprocess.run(["bash"], input=script, text=True, capture_output=True, check=True)
    assert not output.stderr
    return [line.split() for line in output.stdout.splitlines()]


def test_help_fits_a_screen_and_its_examples_parse(say, commands):
    for command in commands:
        text = say(command, "--help")
        assert len(text.splitlines()) <= SCREEN_LINES, command
        assert max(map(len, text.splitlines())) <= SCREEN_COLUMNS, command
        examples = text.split("\nExamples:\n")[1]
        assert f"memprof {command}" in examples
        examples = re.sub(r"\$\(.*\)", "1", examples)
        for name, rest in re.findall(r"memprof (\w+)([^&|>#\n]*)", examples):
            assert say(name, "--help", *shlex.split(rest)) == say(name, "--help")


@pytest.mark.usefixtures("plain_build")
def test_all_four_list_the_same_options_and_each_is_accepted(say, commands, memprof):
    offered = complete_in_bash(say, *([command, "--"] for command in commands))
    zsh = dict(re.findall(r"^(\w+)\)\n(.*?);;$", say("help", "--zsh"), re.M | re.S))
    for command, in_bash in zip(commands, offered):
        options, text = in_manual(say, command), say(command, "--help")
        in_help = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.M)
        in_help += re.findall(r" (--[\w-]+)", "".join(re.findall("^Filters.*", text, re.M)))
        recording = set(in_manual(say, "record")) if "records first" in text else set()
        assert in_help and set(in_help) <= set(options) <= set(in_help) | recording, command
        assert sorted(in_bash) == sorted([*options, "--help"]), command
        assert re.findall(r"^ +(?:\{-\w[+-]?,)?(--[\w-]+)", zsh[command], re.M) == list(options)
        memprof(command, "--help", *(name for name, value in options.items() if not value))
        for name in (name for name, value in options.items() if value and name not in recording):
            assert "needs a value" in memprof(command, name, status=2).stderr


def test_every_filter_is_listed_where_it_works(say):
    for command in ("c2c", "report", "script"):
        assert {"--comms", "--dsos", "--symbols", "--type"} <= set(in_manual(say, command))


def test_bash_completes_commands_and_values(say, commands, memprof):
    names, formats, keys, kinds, engines, own = complete_in_bash(
        say, [""], ["diff", "--format", ""], ["report", "-s", "mem,dcache"],
        ["c2c", "--fail-on", "=", "f"], ["record", "--engine", "so"], ["c2c", "--", "ls", "--"])
    assert names == [*commands, "help"] and formats == ["text", "json", "csv"]
    assert (keys, kinds, engines, own) == (["mem,dcacheline"], ["false-sharing"], ["soft"], [])
    listed = memprof("report", "--sort", "?", status=2).stderr.split("Choose from: ")[1]
    assert complete_in_bash(say, ["diff", "--sort", ""]) == [re.findall(r"\w+", listed)]


@needs("zsh")
def test_zsh_completes(say, commands, plain_build, tmp_path):
    (tmp_path / "_memprof").write_text(say("help", "--zsh"))
    (tmp_path / "trace.data").touch()
    (tmp_path / ".zshrc").write_text("fpath=(~ $fpath); autoload compinit; compinit -uD\n"
                                     "PS1='ready> '; memprof() { echo \"<$*>\" }\n")
    cases = {"c2\t--fail-o\tfa\t": "c2c --fail-on=false-sharing",
             "report --sort mem,dcache\t": "report --sort mem,dcacheline",
             "c2c -i trac\t": "c2c -i trace.data", "diff trac\t": "diff trace.data",
             "record -- whoam\t": "record -- whoami",
             **{f"{command} --hel\t": f"{command} --help" for command in commands}}
    with Terminal(["zsh", "-di"], tmp_path, {}) as terminal:
        terminal.read_until("ready> ")
        for keys, expected in cases.items():
            terminal.type(f"memprof {keys}\n")
            assert f"<{expected}>" in terminal.read_until(">\r\n")


@needs("man")
def test_man_pages_render_without_warnings(say, commands, plain_build):
    for page in ([], *([command] for command in commands)):
        result = subprocess.run(["man", "--warnings", "-l", "-"], input=say("help", "--man", *page),
                                env={"PATH": "/usr/bin:/bin", "MANWIDTH": "200", "LANG": "C.UTF-8"},
                                text=True, capture_output=True, check=True)
        expected = (say(*page, "--help").split("Examples:\n")[1].splitlines() if page
                    else [f"memprof-{command}(1)" for command in commands])
        assert result.stderr == "" and all(line.strip() in result.stdout for line in expected)

"""Recording programs whose files are cut or overwritten meanwhile."""

import json
import shutil

import pytest

from support.reports import tally


@pytest.fixture(params=["-Wl,--build-id", "-Wl,--build-id=none"])
def programs(request, program, tmp_path):
    return [shutil.copy(program("replaced.c", request.param, *flags), tmp_path / name)
            for name, flags in (("a", []), ("b", ["-DSECOND"]))]


@pytest.mark.parametrize("change", [": >p", "cp b p", "dd if=b of=p conv=notrunc"])
def test_the_recorder_survives_and_caches_only_the_true_bytes(memprof, programs, tmp_path, change):
    result = memprof("record", "--", "sh", "-c", f"cp a p; ./p 0.3; {change}")
    assert "wrote" in result.stderr and "cannot" not in result.stderr
    assert {copy.read_bytes() for copy in (tmp_path / ".debug").rglob("p/*/elf")} <= {
        programs[0].read_bytes()}
    assert not any("second" in name for name in tally(memprof, "memprof.data", "symbol"))


def _names_by_process(memprof):
    """For each process that ran p, in order: the names of its own that its samples got."""
    names = {}
    for line in memprof("script", "--format", "json", "-F", "pid,dso,symbol").stdout.splitlines():
        sample = json.loads(line)
        if sample["dso"] == "p":
            own = names.setdefault(sample["pid"], set())
            own |= {sample["symbol"]} & {"first_loop", "second_loop"}
    return list(names.values())


@pytest.mark.parametrize("copy", ["cp b p", "cp -p b p", "dd if=b of=p conv=notrunc"])
def test_a_second_program_in_the_same_file_is_told_from_the_first(memprof, programs, copy):
    cached = "until ls .debug/$PWD/p/*/elf; do sleep 0.01; done"
    memprof("record", "--", "sh", "-c", f"cp a p; ./p 0.3; {cached}; {copy}; ./p 0.3")
    assert _names_by_process(memprof) == [{"first_loop"}, {"second_loop"}]


def test_a_file_that_is_overwritten_before_the_recorder_sees_it(memprof, programs):
    memprof("record", "--", "sh", "-c",
            "cp a p; kill -STOP $PPID; ./p 0.05; cp b p; kill -CONT $PPID; ./p 0.3")
    assert _names_by_process(memprof) == [set(), {"second_loop"}]

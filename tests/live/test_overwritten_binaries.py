"""Recording programs whose files are cut or overwritten meanwhile."""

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

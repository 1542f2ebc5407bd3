"""A HotSpot JVM's methods, classes and fields are named without any flag."""

import shutil
import subprocess

import pytest

from support.programs import PROGRAMS
from support.recordings.notes import CLASS, OBJECT, note, words
from support.recordings.perffile import HEAP, PID, PerfFile
from support.reports import findings, tally


@pytest.mark.skipif(not shutil.which("javac"), reason="no JDK is installed")
def test_a_running_jvm(memprof, tmp_path):
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-d", tmp_path, PROGRAMS / "Shapes.java"],
                   check=True)
    memprof("record", "-N", "--", "java", "-Xbatch", "-cp", tmp_path, "Shapes")
    result = memprof("report", "--sort", "symbol")
    assert "Shapes.fields" in result.stdout and "DumpPerfMapAtExit" not in result.stderr
    names = {data for locked, data in tally(memprof, "memprof.data", "locked,data")
             if locked == "Yes" and ("Shapes" in data or "long[]" in data)}
    assert names == {"Shapes$Cursors.consumed", "Shapes$Cursors.inherited", "Shapes.total",
                     "(long[])[17]"}


def contend_in_object(fake_run, fields, first_element=0, element_size=0, count=None):
    side = fake_run(soft=True)
    file = side.file
    body = words(file, 7, len(fields) if count is None else count, first_element, element_size)
    body += b"Queue\0" if fields else b"long[]\0"
    for offset, name in fields:
        body += words(file, offset, 8) + name.encode() + b"\0long\0"
    note(file, CLASS, body + bytes(-len(body) % 8))
    note(file, OBJECT, words(file, 1, 7, HEAP - 16, 128))
    return side.contend("block", 2000)


def test_fields_are_advised_to_be_contended(memprof, fake_run, tmp_path):
    contend_in_object(fake_run, [(16, "head"), (24, "tail")]).write(tmp_path / "memprof.data")
    finding, = findings(memprof.json("c2c"))
    assert {access["data"] for access in finding["accesses"]} == {"Queue.head", "Queue.tail"}
    assert "@Contended" in finding["advice"] and "-XX:-RestrictContended" in finding["advice"]
    assert finding["patch"]["declined"] == "memprof writes none for Java"


def test_elements_are_advised_to_be_spaced(memprof, fake_run, tmp_path):
    contend_in_object(fake_run, [], 16, 8).write(tmp_path / "memprof.data")
    finding, = findings(memprof.json("c2c"))
    assert {access["data"] for access in finding["accesses"]} == {"(long[])[0]", "(long[])[1]"}
    assert "leave 64 bytes unused" in finding["advice"] and "@" not in finding["advice"]


@pytest.mark.parametrize("count", [3, 2**60])
def test_a_damaged_class_names_nothing(memprof, fake_run, tmp_path, count):
    contend_in_object(fake_run, [(16, "head"), (24, "tail")], count=count).write(
        tmp_path / "memprof.data")
    assert "Queue" not in memprof("c2c").stdout


def test_without_the_jvms_own_names_the_flag_is_given(memprof, tmp_path):
    file = PerfFile().process()
    file.mmap(0x7f0000000000, 0x1000, "/nowhere/libjvm.so", code=True)
    file.mmap(0x7f1000000000, 0x1000, "//anon", code=True)
    file.sample(ip=0x7f1000000010, pid=PID)
    result = memprof("report", "-i", file.write(tmp_path / "f"), "--sort", "symbol",
                     "--symfs", tmp_path)
    assert "-XX:+DumpPerfMapAtExit" in result.stderr

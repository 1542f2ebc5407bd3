"""The command line: wrong usage, lenient spellings, input and output files, and hostile names."""

import json
import random
import unicodedata

import pytest

from support.recordings.perffile import HEAP, LOAD_HITM, PID, STORE_L1, TEXT, PerfFile
from support.reports import tally

REPORTERS = ["c2c", "report"]


def contended(name=b"program"):
    file = PerfFile().process()
    file.mmap(TEXT, 0x1000, b"/nonexistent/" + name, inode=8, code=True)
    file.mmap(HEAP, 0x1000, b"/nonexistent/data" + name, inode=9)
    for thread in (1, 2):
        file.comm(name[:15], tid=PID + thread)
    for thread in [1, 2] * 50:
        for source in (LOAD_HITM, STORE_L1):
            file.sample(tid=PID + thread, cpu=thread, addr=HEAP + 8 * thread, data_src=source,
                        weight=100)
    return file


@pytest.fixture
def recording(tmp_path):
    return contended().write(tmp_path / "memprof.data")


def assert_one_message(result, *phrases):
    assert result.stdout == ""
    assert result.stderr.startswith("memprof: ") and result.stderr.count("memprof: ") == 1
    for phrase in phrases:
        assert phrase in " ".join(result.stderr.split())


@pytest.mark.parametrize("command", REPORTERS)
def test_missing_file(memprof, command):
    assert_one_message(memprof(command, status=1), "memprof.data", "memprof record")
    assert_one_message(memprof(command, "-i", "absent", status=1), "absent", "memprof record")


@pytest.mark.parametrize("command", REPORTERS)
@pytest.mark.parametrize("content", [b"", b"hello\n" * 100, b"\x7fELF" + bytes(200)],
                         ids=["empty", "text", "program"])
def test_not_a_recording(memprof, tmp_path, command, content):
    (tmp_path / "notes").write_bytes(content)
    assert_one_message(memprof(command, "-i", "notes", status=1), "notes", "memprof record")


def test_unknown_sort_key(memprof, recording):
    assert_one_message(memprof("report", "--sort", "mem,colour", status=2), "colour", "dcacheline")


@pytest.mark.parametrize("args, phrase", [
    (["frobnicate"], "frobnicate"),
    (["record"], "memprof record -- "),
    (["record", "-F", "fast", "true"], "whole number"),
    (["record", "-F", "0", "true"], "whole number"),
    (["record", "--duration", "-1", "true"], "500ms"),
    (["c2c", "--colour"], "--help"),
    (["c2c", "-i"], "needs a value"),
    (["report", "--format", "xml"], "json"),
    (["report", "--sort", " , "], "--sort"),
])
def test_wrong_usage(memprof, args, phrase):
    assert_one_message(memprof(*args, status=2), phrase)


@pytest.mark.parametrize("command", ["record", *REPORTERS])
def test_help(memprof, command):
    assert command in memprof("--help").stdout
    assert f"memprof {command}" in memprof(command, "--help").stdout


@pytest.mark.parametrize("keys", ["MEM,Snoop", " mem , snoop ", "mem snoop", "mem,,snoop,mem\n"])
def test_sort_keys_as_people_type_them(memprof, recording, keys):
    assert memprof("report", "--sort", keys).stdout == memprof("report", "-s", "mem,snoop").stdout


@pytest.mark.parametrize("name", ["JSON", " json "])
def test_formats_as_people_type_them(memprof, recording, name):
    assert json.loads(memprof("c2c", "--format", name).stdout)["schema"] == 1


def test_memprof_data_is_preferred_to_perf_data(memprof, tmp_path):
    for name in ("perf", "memprof"):
        contended(name.encode()).write(tmp_path / f"{name}.data")
        assert {row["comm"] for row in memprof.json("report", "-s", "comm")["rows"]} == {name}


@pytest.mark.parametrize("command", REPORTERS)
def test_output_file(memprof, recording, tmp_path, command):
    assert memprof(command, "-o", "out.txt").stdout == ""
    assert (tmp_path / "out.txt").read_text() == memprof(command).stdout
    before = recording.read_bytes()
    assert_one_message(memprof(command, "-o", "./memprof.data", status=2), "overwrite")
    assert recording.read_bytes() == before


def test_a_full_disk_is_a_failure(memprof, recording):
    assert "No space left" in memprof("report", "-o", "/dev/full", status=1).stderr


@pytest.mark.parametrize("name", [
    b"a\x1b[2J\x1b]0;x\x07", b"a\xff\xfe\xc3", b'a"\\\r\n\t', b"a%s%n%s", "a\x9b2J\u202e".encode(),
], ids=["escapes", "not-utf8", "quotes", "printf", "c1-and-bidi"])
@pytest.mark.parametrize("args", [["c2c"], ["report", "--sort", "comm,pid,dso,dso_daddr,srcline"]],
                         ids=REPORTERS)
def test_hostile_names_stay_text(memprof, tmp_path, name, args):
    contended(name).write(tmp_path / "memprof.data")
    text, document = memprof(*args), memprof(*args, "--format", "json")
    for output in (text.stdout, text.stderr, document.stdout):
        assert not [c for c in output if c != "\n" and unicodedata.category(c) in ("Cc", "Cf")]
    report = json.loads(document.stdout)
    rows = report.get("rows") or report["lines"][0]["accesses"]
    assert {row["comm"][0] for row in rows} == {"a"}


def test_other_alphabets_are_kept(memprof, tmp_path):
    path = contended("größe-線".encode()).write(tmp_path / "memprof.data")
    assert set(tally(memprof, path, "comm")) == {"größe-線"}
    assert "größe-線" in memprof("report", "--sort", "comm").stdout


@pytest.mark.parametrize("seed", range(20))
def test_a_damaged_file_gives_a_report_or_a_message(memprof, tmp_path, seed):
    generator, data = random.Random(seed), bytearray(bytes(contended()))
    for _ in range(8):  # the header and the features, at the two ends, have the most structure
        data[generator.randrange(-1500, 1500)] = generator.choice([0, 1, 0x7f, 0xff])
    if seed % 4 == 0:
        del data[generator.randrange(len(data)):]
    (tmp_path / "memprof.data").write_bytes(data)
    for command in REPORTERS:
        result = memprof(command, "--format", "json", status=None)
        if result.returncode == 0:
            assert json.loads(result.stdout)["recording"]["samples"] <= 200
        else:
            assert result.returncode == 1 and "memprof.data" in result.stderr

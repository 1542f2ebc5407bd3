"""memprof layout, and the names that add up an array's elements."""

import pytest

from support.recordings.perffile import LOAD_L1, STORE_L1
from support.reports import fits_the_page, tally, words

BODY, MASS, CHARGE = 192, 120, 184


@pytest.fixture(scope="module")
def path(fake_run, program, tmp_path_factory):
    run = fake_run(binary=program("fake_structs.c", "-no-pie"), soft=True)
    at = run.at
    for turn in range(240):
        body = at["bodies"] + BODY * (turn % 24)
        run.access(0, body + (CHARGE if turn % 5 == 0 else MASS), LOAD_L1, size=4, ip=at["reader"])
    for turn in range(25):
        run.access(turn % 2, at["ring"] + 128 * (turn % 2), STORE_L1,
                   ip=at["second" if turn % 2 else "reader"])
    for turn in range(3):
        run.access(0, at["ring"] + 64, LOAD_L1, ip=at["reader"])
    for turn in range(33):
        run.access(turn % 2, at["queue"] + 48 * (turn % 2), STORE_L1)
        run.access(turn % 2, at["slots"] + 64 * (turn % 2), STORE_L1)
        run.access(0, at["spread"] + 128 * (turn % 2), STORE_L1)
        run.access(0, at["either"], STORE_L1)
    return run.write(tmp_path_factory.mktemp("layout") / "structs.data")


def placed(proposal):
    return {member["name"]: member for member in proposal["members"]}


def test_members_with_their_holes_lines_and_heat(memprof, path):
    layout = memprof.json("layout", "-i", path)
    assert (layout["type"], layout["size"], layout["share"]) == ("struct body", BODY, 0.6)
    assert [[member[key] for key in ("name", "offset", "size", "hole", "line", "reads", "writes")]
            for member in layout["members"]] == [
        ["alive", 0, 1, 7, 0, 0, 0], ["history", 8, 112, 0, 0, 0, 0],
        ["mass", MASS, 4, 0, 1, 192, 0], ["name", 124, 60, 0, 1, 0, 0],
        ["charge", CHARGE, 4, 4, 2, 48, 0]]
    assert layout["members"][2]["seconds"] == 0.048
    use, = layout["uses"]
    assert (use["functions"], use["members"]) == (["reader"], ["mass", "charge"])


def test_an_array_is_split(memprof, path):
    proposal = memprof.json("layout", "-i", path, "body")["proposal"]
    assert [name for name, member in placed(proposal).items() if not member["cold"]] == [
        "mass", "charge"]
    assert [proposal[key] for key in ("action", "size", "lines_before", "lines_after")] == [
        "split", 8, 2, 0.125]


def test_what_is_used_together_is_brought_together(memprof, path):
    proposal = memprof.json("layout", "-i", path, "spread")["proposal"]
    assert list(placed(proposal)) == ["key", "value", "text"]
    assert [proposal[key] for key in ("action", "lines_before", "lines_after")] == ["reorder", 2, 1]


def test_what_different_threads_write_is_parted(memprof, path):
    proposal = memprof.json("layout", "-i", path, "queue_t")["proposal"]
    members = placed(proposal)
    assert members["produced"]["offset"] // 64 != members["consumed"]["offset"] // 64
    assert proposal["separates_threads"] and members["ready"]["offset"] == members["done"]["offset"]
    assert "alignas(64)" in memprof("layout", "-i", path, "queue_t").stdout


@pytest.mark.parametrize("name, why", [("slot", "Different threads write neighbouring objects"),
                                       ("ring", "No other order"),
                                       ("either", "union"), ("unused", "no sample")])
def test_no_proposal(memprof, path, name, why):
    layout = memprof.json("layout", "-i", path, name)
    assert layout["proposal"] is None and why in layout["advice"] and layout["members"]


@pytest.mark.parametrize("typed", [["struct", "body"], [" STRUCT  Body\r\n"], ["::body"]])
def test_a_name_as_people_type_it(memprof, path, typed):
    assert memprof.json("layout", "-i", path, *typed)["type"] == "struct body"


def test_an_unknown_name_gets_suggestions(memprof, path):
    assert "The costliest are: struct body" in memprof("layout", "-i", path, "bod", status=1).stderr


def test_text_and_html_show_the_same(memprof, path):
    text = memprof("layout", "-i", path).stdout
    page = memprof("layout", "-i", path, "--format", "html").stdout
    assert fits_the_page(text) and "120 mass float 4 192 48%" in words(text)
    for phrase in ("(hole of 7)", "-- line 2, from 128 --", "hot struct of 8 bytes"):
        assert phrase in words(text) and phrase in page


def test_a_name_stays_text_in_html(memprof, fake_run, program, tmp_path):
    binary = tmp_path / "hostile"
    binary.write_bytes(program("fake_structs.c", "-no-pie").read_bytes()
                       .replace(b"history\0", b"<b>\x1b&\"'\0"))
    run = fake_run(binary=binary, soft=True)
    run.access(0, run.at["bodies"] + 8, LOAD_L1)
    page = memprof("layout", "-i", run.write(tmp_path / "run.data"), "--format", "html").stdout
    assert "&#60;b&#62;\\x1b&#38;&#34;&#39;" in page and "<b>" not in page and "<script" not in page


def test_the_key_member_adds_up_elements(memprof, path):
    members = tally(memprof, path, "member")
    assert (members["bodies[*].mass"], members["bodies[*].charge"]) == (192, 48)
    assert tally(memprof, path, "data")["bodies[1].mass"] == 8
    assert "48% 0.048 192 bodies[*].mass" in words(memprof("report", "-i", path).stdout)
    assert "--sort member" not in words(memprof("report", "-i", path, "--sort", "data").stdout)


def test_scattered_rows_point_to_the_key(memprof, fake_run, program, tmp_path):
    run = fake_run(binary=program("fake_structs.c", "-no-pie"), soft=True)
    for number in range(24 * 14):
        run.access(0, run.at["bodies"] + number // 14 * BODY + 8 + number % 14 * 8, LOAD_L1)
    text = memprof("report", "-i", run.write(tmp_path / "run.data"), "--sort", "data").stdout
    assert "336 or more rows" in words(text) and "--sort member" in words(text)


@pytest.mark.parametrize("name, sizes, phrase", [
    ("Diamond", {"count": 8}, "virtual base"),
    ("Callbacks", {"method": 16, "field": 8, "function": 8}, "no sample")])
def test_what_only_cpp_has(memprof, fake_run, program, tmp_path, name, sizes, phrase):
    run = fake_run(binary=program("fake_classes.cpp", "-no-pie"), soft=True)
    run.access(0, run.at["diamond"] + 8, LOAD_L1)
    layout = memprof.json("layout", "-i", run.write(tmp_path / "run.data"), name)
    assert {member["name"]: member["size"] for member in layout["members"]}.items() >= sizes.items()
    assert not any(member["hole"] for member in layout["members"]) and phrase in layout["advice"]

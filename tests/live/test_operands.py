"""The soft engine charges each sample to the access that was made, or to none."""

import platform
from collections import Counter

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the loops are x86-64 code")


def profile(memprof, program, loop):
    report = memprof.json("report", "--sort", "symbol_daddr,op,locked", "--",
                          program("operands.c"), loop)
    counts = Counter()
    for row in report["rows"]:
        counts[row["symbol_daddr"], row["op"], row["locked"]] += row["samples"]
    assert not [key for key in counts if key[0].startswith("decoy")]
    return report["recording"], counts


@pytest.mark.parametrize("loop, access", [
    ("previous", ("target+0x8", "LOAD+STORE", "Yes")),
    ("skipped", ("target+0x0", "LOAD+STORE", "Yes")),
    ("overwritten", ("target+0x10", "LOAD", "No")),
    ("generated", ("target+0x18", "LOAD+STORE", "Yes")),
    ("join", ("target+0x20", "LOAD+STORE", "Yes")),
    ("call", ("target+0x28", "LOAD", "No")),
])
def test_the_stalled_access_is_found(memprof, program, loop, access):
    recording, counts = profile(memprof, program, loop)
    assert counts[access] > recording["samples"] / 10


@pytest.mark.parametrize("loop, op", [("string", "STORE"), ("chase", "LOAD")])
def test_a_walk_is_charged_to_its_array(memprof, program, loop, op):
    recording, counts = profile(memprof, program, loop)
    places = [key for key in counts if key[0].startswith("target+") and key[1] == op]
    assert len(places) > 10
    assert sum(counts[key] for key in places) > recording["samples"] / 2


@pytest.mark.parametrize("loop, inferred", [("previous", False), ("chase", True),
                                            ("generated", True)])
def test_an_address_that_rests_on_more_than_registers_is_marked(memprof, program, loop, inferred):
    recording, _ = profile(memprof, program, loop)
    assert (recording["inferred"] > recording["samples"] / 2) == inferred


def test_thread_local_operands_get_an_address(memprof, program):
    recording, counts = profile(memprof, program, "tls")
    (place, op, _), samples = counts.most_common(1)[0]
    assert (op, place != "N/A") == ("LOAD+STORE", True)
    assert recording["resolution"]["tls"] < samples / 10


@pytest.mark.parametrize("loop", ["index", "join"])
@pytest.mark.alone
def test_few_addresses_stay_lost(memprof, program, loop):
    recording, _ = profile(memprof, program, loop)
    assert recording["unresolved"] < recording["samples"] / 20


@pytest.mark.parametrize("options", [[], ["--no-probes"]], ids=["bursts", "registers-alone"])
def test_a_load_that_overwrote_its_index_is_charged_to_its_object(memprof, program, options):
    report = memprof.json("report", "--sort", "object,data", *options, "--", program("operands.c"),
                          "index")
    top = report["rows"][0]
    assert (top["object"], top["data"]) == ("target", "~somewhere in target")
    assert report["recording"]["resolution"]["object"] >= top["samples"]

"""NUMA on a real kernel, in emulated machines. `make test-numa` runs these; `make test` does not.

The guest records and reports. The host only reads the results.
"""

import json
import os

import pytest

import qemu
from support.runner import ROOT

USERS = ("root", "user")
EXAMPLE = ROOT / "examples" / "first_touch.c"


def line_of(text):
    number, = (at for at, line in enumerate(EXAMPLE.read_text().splitlines(), 1) if text in line)
    return f"{EXAMPLE.name}:{number}"


def profile(user, name):
    return (f"su {user} -c 'memprof record --first-touch -o {user}-{name}.data -- {name}'\n"
            f"memprof numa -i {user}-{name}.data --format json -o {user}-{name}.json\n")


@pytest.fixture(scope="module")
def boot(binary, program, tmp_path_factory):
    # The emulator takes interrupts only between basic blocks, where no access has just been made,
    # and between the steps of a string instruction. So the examples must copy with one of those.
    examples = [program(source, "-mstringop-strategy=rep_8byte")
                for source in (EXAMPLE, EXAMPLE.with_stem("first_touch_fixed"))]
    programs = [binary, *binary.parent.glob("libmemprof-heap*.so"), *examples]
    return lambda machine, script: qemu.run(
        os.environ["MEMPROF_GUEST_KERNEL"], tmp_path_factory.mktemp("guest"), programs, machine,
        script)


@pytest.fixture(scope="module")
def two_nodes(boot):
    return boot(qemu.machine([(0, 384), (1, 384)], [(0, 1, 21)]),
                "".join(profile(user, name) for user in USERS
                        for name in ("first_touch", "first_touch_fixed")))


@pytest.fixture(scope="module")
def odd_nodes(boot):
    """Node 1 has no memory, node 2 has no CPU, and the CPU of node 3 is offline."""
    far = [(0, 1, 12), (0, 2, 40), (0, 3, 21), (1, 2, 40), (1, 3, 21), (2, 3, 40)]
    return boot(qemu.machine([(0, 384), (1, 0), (None, 128), (2, 128)], far),
                "echo 0 > /sys/devices/system/cpu/cpu2/online\n"
                "memprof topology --format json -o topology.json\n"
                "for node in /sys/devices/system/node/node*; do\n"
                "    echo ${node##*node}:$(cat $node/distance)\n"
                "done > distances\n" + profile("user", "first_touch"))


def shares(report):
    return {(cell["cpu_node"], cell["data_node"]): cell["share"] for cell in report["matrix"]}


@pytest.mark.parametrize("user", USERS)
def test_wrong_first_touch(two_nodes, user):
    report = json.loads(two_nodes[f"{user}-first_touch.json"])
    matrix = shares(report)
    assert min(matrix[0, 0], matrix[1, 0]) > 0.15 and max(matrix[0, 1], matrix[1, 1]) < 0.15
    assert [cell["distance"] for cell in report["matrix"]] == [10, 21, 21, 10]
    grid = report["objects"][0]
    assert line_of("aligned_alloc(") in grid["object"]
    assert (grid["cpu_node"], grid["data_node"]) == (1, 0)
    assert grid["remedy"] == "initialise-in-parallel"
    assert grid["first_touch"]["srcline"] == line_of("cells[i] = i")
    assert grid["first_touch"]["tid"] != report["threads"][0]["tid"]


@pytest.mark.parametrize("user", USERS)
def test_fixed_twin(two_nodes, user):
    report = json.loads(two_nodes[f"{user}-first_touch_fixed.json"])
    assert min(shares(report)[0, 0], shares(report)[1, 1]) > 0.15
    # Under emulation, starting up takes long enough to be sampled, on whichever node libc lies.
    assert report["remote"]["share"] < 0.1
    assert not [found for found in report["objects"] if "heap" in found["object"]]


@pytest.mark.parametrize("user", USERS)
def test_only_root_has_physical_addresses(two_nodes, memprof, user):
    (memprof.directory / "guest.data").write_bytes(two_nodes[f"{user}-first_touch.data"])
    lines = memprof("script", "-i", "guest.data", "--format", "json").stdout.splitlines()
    physical = {json.loads(line)["phys_addr"] for line in lines} - {None, "0x0"}
    assert bool(physical) == (user == "root")


def test_recording_keeps_its_machine(odd_nodes, memprof):
    (memprof.directory / "guest.data").write_bytes(odd_nodes["user-first_touch.data"])
    stored = memprof.json("topology", "-i", "guest.data")
    live = json.loads(odd_nodes["topology.json"])
    assert [(node["node"], node["cpus"], node["distances"]) for node in stored["nodes"]] == [
        (node["node"], node["cpus"], node["distances"]) for node in live["nodes"]]


def test_odd_topology(odd_nodes):
    nodes = json.loads(odd_nodes["topology.json"])["nodes"]
    assert sorted((node["cpus"], node["bytes"] > 0) for node in nodes) == [
        ("", True), ("", True), ("0", True), ("1", False)]
    assert [f"{node['node']}:{' '.join(map(str, node['distances']))}" for node in nodes] == (
        odd_nodes["distances"].decode().splitlines())


def test_node_without_memory_is_not_told_to_hold_data(odd_nodes):
    report = json.loads(odd_nodes["user-first_touch.json"])
    assert shares(report)[1, 0] > 0.15
    assert report["objects"][0]["remedy"] == "move-threads"

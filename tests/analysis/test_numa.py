"""NUMA reports on built recordings. emulated/test_numa_guest.py has those of a real kernel."""

import random

import pytest

from support.recordings.perffile import (HEAP, LOAD_RAM, MEMORY_BLOCK, MEMORY_FIELDS, STORE_L1,
                                         Event, PerfFile)
from support.reports import tally

UNKNOWN = 2**32 - 1


class Machine(PerfFile):
    """`cpus` gives each node's CPUs by its number. Those in no node are offline."""

    def __init__(self, cpus, without_memory=()):
        fields = (*MEMORY_FIELDS, "phys_addr")
        super().__init__([Event(fields=fields), Event("cpu/mem-stores/P", fields, config=0x82d0)])
        self.cpus, self.without_memory = cpus, without_memory
        self.process()

    def _features(self, attrs):
        sockets = [cpus for cpus in self.cpus.values() if cpus]
        socket_of = {cpu: index for index, cpus in enumerate(sockets) for cpu in cpus}
        count = max(socket_of) + 1
        return super()._features(attrs) | {
            7: self.pack("II", count, len(socket_of)),
            13: self._counted(map(self._cpu_list, sockets))
            + self._counted(self._cpu_list([cpu]) for cpu in socket_of)
            + b"".join(self.pack("II", cpu if cpu in socket_of else UNKNOWN,
                                 socket_of.get(cpu, UNKNOWN)) for cpu in range(count)),
            14: self._counted(self.pack("IQQ", node, (node not in self.without_memory) << 20, 0)
                              + self._cpu_list(cpus) for node, cpus in self.cpus.items()),
            22: self.pack("QQ", 1, MEMORY_BLOCK) + self._counted(
                (self.pack("Q", node) + self._bitmap([node + 1])
                 for node in self.cpus if node not in self.without_memory), "Q")}

    def access(self, cpu, node, count=1, addr=HEAP, weight=100, store=False):
        for _ in range(count):
            self.sample(event=int(store), tid=101 + cpu % 4, cpu=cpu, addr=addr,
                        phys_addr=(node + 1) * MEMORY_BLOCK + addr % MEMORY_BLOCK,
                        data_src=STORE_L1 if store else LOAD_RAM, weight=0 if store else weight)
        return self

    def report(self, memprof):
        self.write(memprof.directory / "perf.data")
        return memprof.json("numa")


def two_nodes():
    return Machine({0: [0, 1], 1: [2, 3]})


def matrix(report):
    return {(cell["cpu_node"], cell["data_node"]): cell["samples"] for cell in report["matrix"]}


def remedies(report):
    return [found["remedy"] for found in report["objects"]]


def test_matrix_latency_and_threads(memprof):
    machine = two_nodes().access(0, 0, 30).access(3, 1, 10).access(2, 0, 20, weight=300)
    report = machine.report(memprof)
    assert matrix(report) == {(0, 0): 30, (0, 1): 0, (1, 0): 20, (1, 1): 10}
    assert report["local"] == dict(samples=40, share=0.4, mean_latency=100)
    assert report["remote"] == dict(samples=20, share=0.6, mean_latency=300)
    assert [thread["tid"] for thread in report["threads"]] == [103]
    text = " ".join(memprof("numa").stdout.split())
    assert "CPUs of node 1 60% 10%" in text and "--first-touch" in text


@pytest.mark.parametrize("part", [64 << 10, 8 << 20])
@pytest.mark.parametrize("cpus, shared, writes, remedy", [
    ([2, 3], True, True, "bind"), ([0, 2], False, True, "initialise-in-parallel"),
    ([0, 2], True, False, "replicate"), ([0, 2], True, True, "interleave")])
def test_advice(memprof, part, cpus, shared, writes, remedy):
    machine, draw = two_nodes(), random.Random(1)
    for number in range(400):
        turn = number % 2
        offset = draw.randrange(2 * part) if shared else turn * part + draw.randrange(part)
        machine.access(cpus[turn], 0, addr=HEAP + offset, store=writes and number % 5 == 0)
    assert remedies(machine.report(memprof)) == [remedy]


def test_a_few_remote_samples_are_no_finding(memprof):
    assert remedies(two_nodes().access(0, 0, 20).access(2, 0, 3).report(memprof)) == []
    assert "No object" in memprof("numa").stdout


def test_remote_stores_count_though_they_have_no_latency(memprof):
    machine = two_nodes()
    machine.mmap(1 << 32, 4096, "/log", inode=9)
    report = machine.access(0, 0, 100).access(2, 0, 50, 1 << 32, store=True).report(memprof)
    assert [found["object"] for found in report["objects"]] == ["/log"]


def test_node_without_cpus(memprof):
    report = Machine({0: [0, 1], 1: []}).access(0, 1, 20).report(memprof)
    assert matrix(report) == {(0, 0): 0, (0, 1): 20} and remedies(report) == ["bind"]


def test_node_without_memory(memprof):
    report = Machine({0: [0], 1: [1]}, without_memory=[1]).access(1, 0, 20).report(memprof)
    assert matrix(report)[1, 0] == 20 and remedies(report) == ["move-threads"]


def test_sparse_nodes_and_offline_cpus(memprof):
    machine = Machine({0: [0], 8: [4], 252: []}).access(0, 8, 7).access(4, 252, 9).access(2, 0, 3)
    report = machine.report(memprof)
    assert {cell: count for cell, count in matrix(report).items() if count} == {
        (0, 8): 7, (8, 252): 9}
    assert report["unknown_samples"] == 3
    assert tally(memprof, "perf.data", "node,data_node,socket") == {
        ("0", "8", "0"): 7, ("8", "252", "1"): 9, ("N/A", "0", "N/A"): 3}
    assert "2 CPUs online" in memprof("topology", "-i", "perf.data").stdout


def test_many_nodes_fit_the_page(memprof):
    Machine({node: [node] for node in range(16)}).access(15, 14, 9).report(memprof)
    text = memprof("numa").stdout
    assert "memory 15" in text and max(map(len, text.splitlines())) <= 100


def test_one_node_takes_one_line(memprof):
    Machine({0: [0, 1]}).access(0, 0, 5).report(memprof)
    line, = memprof("numa").stdout.splitlines()
    assert "one NUMA node" in line


def test_without_physical_addresses_no_node_is_guessed(memprof, recordings):
    path = recordings / "mem" / "mem_ivybridge_4node_a_4.4.perf.data"
    report = memprof.json("numa", "-i", path)
    assert report["unknown_samples"] == 14 and not any(matrix(report).values())
    assert "--phys-data" in memprof("numa", "-i", path).stdout

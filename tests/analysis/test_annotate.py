"""memprof annotate: samples by instruction and source line."""

import re
import subprocess

import pytest

from support.recordings.perffile import HEAP, LOAD_RAM, STORE_L1, TEXT, Event, PerfFile
from support.reports import fits_the_page, words
from support.runner import ROOT

STORES = Event("cpu/mem-stores/P", config=0x82d0)


@pytest.fixture
def counting(memprof, program, tmp_path):
    """Hardware samples on count_rx's increment: 3 of 4 parts of load latency, 1 of 4 stores."""
    binary = program(ROOT / "examples" / "net_stats.c", "-no-pie")
    listing = subprocess.run(["objdump", "-d", "--disassemble=count_rx", binary], check=True,
                             capture_output=True, text=True).stdout
    ip, data = (int(word, 16) for word in
                re.search(r"(\w+):.*\tlock add.*# (\w+) <stats>", listing).groups())
    file = PerfFile([Event(), STORES])
    file.comm("net_stats", exec=True)
    file.mmap(TEXT, 0x10000, str(binary), code=True)
    file.sample(ip=ip, addr=data, data_src=LOAD_RAM, weight=300)
    file.sample(ip=1, addr=HEAP, weight=100)
    for at in (ip, 1, 1, 1):
        file.sample(event=1, ip=at, addr=data, data_src=STORE_L1)
    file.write(tmp_path / "perf.data")
    return ip


def test_annotate(memprof, counting):
    listing = memprof.json("annotate", "count_rx")["instructions"]
    line, = (line for line in listing if line["samples"])
    assert int(line["address"], 16) == counting and line["source"] == "stats.rx_packets++;"
    assert (line["share"], line["store_share"], line["mean_latency"]) == (0.75, 0.25, 300)
    assert line["data"] == "stats.rx_packets" and "RAM" in line["mem"]
    assert re.fullmatch(r"lock addq \$0x1, 0x[1-9a-f][0-9a-f]*\(%rip\) <stats>",
                        line["instruction"])
    target, = (line["address"] for line in listing if line["jumped_to"])
    assert f"jnz {target}" in [line["instruction"] for line in listing]


def test_annotate_text_defaults_to_the_costliest_function(memprof, counting):
    text = memprof("annotate").stdout
    assert f"75% 25% 2 300 > {counting:x} lock addq" in words(text) and fits_the_page(text)


def test_annotate_names_what_was_sampled_instead(memprof, counting):
    assert "count_rx" in memprof("annotate", "count_tx", status=1).stderr


@pytest.mark.parametrize("flag", ["-fplt", "-fno-plt", "-Wl,-z,ibtplt"])
def test_annotate_names_calls_to_libraries(memprof, program, tmp_path, flag):
    binary = program(ROOT / "examples" / "net_stats.c", "-no-pie", flag)
    symbols = subprocess.run(["nm", binary], check=True, capture_output=True, text=True).stdout
    file = PerfFile()
    file.mmap(TEXT, 0x10000, str(binary), code=True)
    file.sample(ip=int(re.search(r"(\w+) T main", symbols)[1], 16))
    file.write(tmp_path / "perf.data")
    assert len(re.findall(r"call .* <pthread_create>", memprof("annotate", "main").stdout)) == 2

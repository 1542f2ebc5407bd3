"""Runs memprof on simulated_kernel.c, with the sysfs tree of a CPU that the tests do not have."""

import os
import struct
from collections import namedtuple

import pytest

from support.recordings.perffile import EXACT_IP, HEAP, LOAD_L1, PID, TEXT, USER
from support.runner import Memprof

SAMPLE = 9
Opened = namedtuple("Opened", "pid cpu type config")


def _intel(loads, stores=None, aux=False, type=4, precise=3, cpus=None):
    return {"type": type, "cpus": cpus, "caps/max_precise": precise, "format/event": "config:0-7",
            "format/umask": "config:8-15", "format/ldlat": "config1:0-15",
            "events/mem-loads": f"{loads},ldlat=3", "events/mem-stores": stores,
            "events/mem-loads-aux": "event=0x03,umask=0x82" if aux else None}


def _amd(version, zen):
    ldlat = zen >= 5 and version >= 615
    return {"cpu": {"type": 4, "format/event": "config:0-7,32-35", "format/umask": "config:8-15"},
            "ibs_op": {"type": 11, "format/cnt_ctl": "config:19",
                       "format/l3missonly": "config:16" if zen >= 4 else None,
                       "format/swfilt": "config2:0" if version >= 614 else None,
                       "format/ldlat": "config1:0-11" if ldlat else None,
                       "caps/ldlat": 1 if ldlat else None}}


def _spe(cpus, type=12):
    bits = dict(ts_enable=0, pa_enable=1, jitter=16, load_filter=33, store_filter=34)
    return {"type": type, "cpumask": cpus, "caps/min_interval": 1024,
            "format/min_latency": "config2:0-11",
            **{f"format/{term}": f"config:{bit}" for term, bit in bits.items()}}


def _pt(recent):
    bits = dict(pt=0, cyc=1, pwr_evt=4, fup_on_ptw=5, mtc=9, tsc=10, noretcomp=11, ptw=12,
                branch=13, mtc_period="14-17", cyc_thresh="19-22", psb_period="24-27")
    caps = dict(mtc=1, psb_cyc=1, ptwrite=1, power_event_trace=1, mtc_periods="249",
                psb_periods="3f", cycle_thresholds="3fff")
    return {"type": 14, "tsc_art_ratio": "2:1", "max_nonturbo_ratio": 30,
            **{f"format/{term}": f"config:{bit}" for term, bit in bits.items()},
            **{f"caps/{name}": value if recent else 0 for name, value in caps.items()}}


def _pmus(cpu, version):
    loads, stores = "event=0xcd,umask=0x1", "event=0xcd,umask=0x2"
    return {
        "guest": {},
        "graviton": {"arm_spe_0": _spe("0-3")},
        "two_clusters": {"arm_spe_0": _spe("0"), "arm_spe_1": _spe("1", type=13)},
        "broadwell": {"intel_pt": _pt(False)}, "tremont": {"intel_pt": _pt(True)},
        "nehalem": {"cpu": _intel("event=0x0b,umask=0x10", precise=2)},
        "skylake": {"cpu": _intel(loads, "event=0xd0,umask=0x82")},
        "sapphire": {"cpu": _intel(loads, stores, aux=True)},
        "alderlake": {"cpu_core": _intel(loads, stores, aux=True, cpus="0-1"),
                      "cpu_atom": _intel("event=0xd0,umask=0x5", "event=0xd0,umask=0x6", type=10,
                                         cpus="2-3")},
        "zen2": _amd(version, 2), "zen4": _amd(version, 4), "zen5": _amd(version, 5),
        "power10": {"cpu": {"type": 4, "format/event": "config:0-59",
                            "events/mem-loads": "event=0x35340401e0",
                            "events/mem-stores": "event=0x353c0401e0"}},
    }[cpu]


def entry(kind, body, config=0, misc=USER, pid=PID, tid=None, cpu=0):
    """A record for the simulated kernel to deliver. It adds the time and the event's id."""
    return struct.pack("Q6I", config, kind, misc, pid, tid or pid, cpu, len(body)) + body


def access(config, ip=TEXT, addr=HEAP, period=1, weight=50, data_src=LOAD_L1, phys_addr=0,
           ibs_data3=0, misc=USER | EXACT_IP, **place):
    body = struct.pack("7Q", ip, addr, period, weight, data_src, phys_addr, ibs_data3)
    return entry(SAMPLE, body, config, misc, **place)


def packets(data, stamp_at=0, stamp_size=0, **place):
    """Bytes for the AUX area. The kernel writes the time over `stamp_size` of them."""
    return entry(71, data, stamp_size << 16 | stamp_at, **place)


class Machine:
    """`settings` are those that simulated_kernel.c lists, without their prefix."""

    def __init__(self, memprof, cpu, version=703, privileged=True, cpus=4, paranoid=2, **settings):
        binary = memprof.binary.parent / "tests" / "memprof-simulated"
        if not binary.is_file():
            pytest.skip(f"{binary} does not exist: run make test")
        self.directory, self.sysfs = memprof.directory, memprof.directory / "sys"
        self.write("devices/system/cpu/online", f"0-{cpus - 1}")
        for pmu, files in _pmus(cpu, version).items():
            for name, text in files.items():
                if text is not None:
                    self.write(f"bus/event_source/devices/{pmu}/{name}", text)
        settings = dict(sysfs=self.sysfs, cpu=cpu, version=version, privileged=int(privileged),
                        perf_event_paranoid=paranoid, perf_event_max_sample_rate=100000) | settings
        self.memprof = Memprof(binary, self.directory,
                               ["env", *(f"SIM_{key}={value}" for key, value in settings.items())])

    def write(self, name, text):
        (self.sysfs / name).parent.mkdir(parents=True, exist_ok=True)
        (self.sysfs / name).write_text(f"{text}\n")

    def plan(self, *options):
        return self.memprof.json("record", "--dry-run", *options)

    def record(self, *options, status=0):
        """Record a command that does nothing; return the messages, on one line."""
        return " ".join(self.memprof("record", *options, "true", status=status).stderr.split())

    def replay(self, entries, *options):
        """Record while the kernel delivers these; return the messages, on one line."""
        (self.directory / "entries").write_bytes(b"".join(entries))
        for name in ("feed", "fed"):
            os.mkfifo(self.directory / name)
        result = self.memprof("record", *options, "--", "sh", "-c", "cat entries >feed; cat fed")
        return " ".join(result.stderr.split())

    def opened(self):
        lines = (self.directory / "accepted").read_text().splitlines()
        return [Opened(*map(int, line.split())) for line in lines]

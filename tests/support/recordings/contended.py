"""Made-up recordings in which two threads contend for a global of a real program."""

import os
import subprocess

from catalog import GO_CACHE
from support.recordings.perffile import LOAD_HITM, PID, STORE_L1, PerfFile

BUILDS = {".c": "gcc -g -fno-toplevel-reorder -no-pie -Wl,--defsym=main=0",
          ".cpp": "g++ -g -std=c++17 -fno-toplevel-reorder -no-pie -Wl,--defsym=main=0",
          ".rs": "rustc -g --edition=2021 -Crelocation-model=static",
          ".go": "go build"}
STRICT = {".c": "-Wall -Wextra -Werror", ".cpp": "-Wall -Wextra -Werror", ".rs": "-Dwarnings",
          ".go": ""}


def compile_source(source, flags="", strict=False):
    binary = source.with_suffix("")
    words = f"{BUILDS[source.suffix]} {STRICT[source.suffix] * strict} {flags}".split()
    subprocess.run([*words, "-o", binary.name, source.name], cwd=source.parent, check=True,
                   env=os.environ | {"GOCACHE": str(GO_CACHE)})
    return binary


def contended(directory, name, text, pairs, flags="", second_writes=True, load=LOAD_HITM):
    """Builds the text, and writes memprof.data. The threads use pairs of offsets in `shared`.

    The program is loaded so that `shared` starts a pair of lines. Gives the source's path.
    """
    source = directory / name
    source.parent.mkdir(exist_ok=True)
    source.write_bytes(text.encode())
    binary = compile_source(source, flags)
    symbols = map(str.split, subprocess.check_output(["nm", binary], text=True).splitlines())
    start, = [int(words[0], 16) for words in symbols if len(words) == 3 and words[1] in "bBdD"
              and words[2].lower() in ("shared", "main.shared", "_zl6shared")]
    bias, file = -start % 128, PerfFile().process()
    for line in subprocess.check_output(["readelf", "-lW", binary], text=True).splitlines():
        if line.split()[:1] == ["LOAD"]:
            offset, address, _, _, size = (int(word, 16) for word in line.split()[1:6])
            file.mmap(address + bias, size + 256, str(binary), offset=offset, inode=3,
                      code=" R E " in line)
    for pair in pairs:
        for _ in range(max(200 // len(pairs), 10)):
            for cpu, offset in enumerate(pair):
                where = dict(tid=PID + 1 + cpu, cpu=cpu, addr=start + bias + offset)
                file.sample(data_src=load, weight=100, **where)
                if second_writes or not cpu:
                    file.sample(data_src=STORE_L1, **where)
    file.write(directory / "memprof.data")
    return source

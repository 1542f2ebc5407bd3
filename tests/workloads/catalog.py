"""Live programs whose truth is known, the styles they are built in, and how to run them."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

SOURCE_DIR = Path(__file__).resolve().parent
GO_CACHE = SOURCE_DIR.parent.parent / "build" / "go-cache"

Verdict = Literal["false-sharing", "true-sharing", "nothing"]


@dataclass(frozen=True)
class Case:
    """One program in one style. A padded twin never has false sharing."""

    name: str
    source: str  # a file name in SOURCE_DIR
    compiler: str
    flags: tuple[str, ...]
    threads: int
    pinned: bool
    expect: Verdict
    has_twin: bool
    quick: bool  # true for one case of each program

    @property
    def twin_expect(self) -> Verdict:
        """Moving a setting away from a shared counter leaves the counter shared."""
        return "true-sharing" if self.source == "read_mostly.c" else "nothing"

    @property
    def ranks(self) -> bool:
        """Whether it has three bugs: worst, middle and least."""
        return self.source in ("three_bugs.c", "phased_bugs.c")

    @property
    def takes_turns(self) -> bool:
        """Whether it is made so that its threads do not run side by side."""
        return self.source in ("phases.c", "one_core.c", "block_reuse.c") or (
            self.source == "rare_neighbour.c" and "-DBUSY_WRITER" not in self.flags)


def _program(source: str, expect: Verdict, *styles: str, twin: bool = True) -> list[Case]:
    """One case for each style, written "COMPILER FLAG... THREADS [pin]". The first is quick."""
    cases = []
    for index, style in enumerate(styles):
        pinned = style.endswith(" pin")
        compiler, *flags, threads = style.removesuffix(" pin").split()
        labels = [_label(flag) for flag in flags if flag != "-fopenmp"]
        name = "-".join([Path(source).stem, compiler.replace("+", "x"), *labels, f"t{threads}"])
        cases.append(Case(name + ("-pin" if pinned else ""), source, compiler, ("-g", *flags),
                          int(threads), pinned, expect, twin, quick=index == 0))
    return cases


def _label(flag: str) -> str:
    if flag.startswith("-D"):
        return flag[2:].lower().replace("=", "")
    return "stripped" if flag == "-s" else flag[1:].replace("-", "")


CASES: list[Case] = [
    *_program("atomic_counters.c", "false-sharing",
              "gcc -O2 2", "clang -O0 4", "gcc -O2 -s 2 pin", "clang -O3 -no-pie 6 pin"),
    *_program("plain_counters.c", "false-sharing", "gcc -O0 2 pin", "clang -O2 2"),
    *_program("spinlocks.c", "false-sharing", "gcc -O2 2", "gcc -O1 -static 4 pin"),
    *_program("heap_blocks.c", "false-sharing", "gcc -O2 2", "clang -O1 2 pin"),
    *_program("adjacent_bytes.c", "false-sharing", "clang -O2 2 pin", "gcc -O1 4"),
    *_program("struct_array.c", "false-sharing", "gcc -O0 2", "clang -O0 2 pin"),
    *_program("quiet_writer.c", "false-sharing", "gcc -O2 2 pin", "clang -O3 2"),
    *_program("store_then_atomic.c", "false-sharing", "gcc -O2 2", "clang -O1 2 pin"),
    *_program("store_then_stack.c", "false-sharing", "gcc -O2 2 pin", "gcc -O2 -DCALLEE 2"),
    *_program("read_mostly.c", "false-sharing", "gcc -O2 2", "clang -O2 4 pin"),
    *_program("interleaved.c", "false-sharing", "gcc -O1 2 pin"),
    *_program("interleaved_omp.c", "false-sharing", "gcc -O2 -fopenmp 2"),
    *_program("partial_sums_omp.c", "false-sharing", "gcc -O0 -fopenmp 2"),
    *_program("straddle.c", "false-sharing", "gcc -O2 2 pin"),
    *_program("shm_processes.c", "false-sharing", "gcc -O2 2"),
    *_program("three_bugs.c", "false-sharing", "gcc -O2 2 pin"),
    *_program("thread_local.c", "false-sharing", "gcc -O2 2"),
    *_program("atomic_vector.cpp", "false-sharing", "g++ -O2 2", "clang++ -O0 4"),
    *_program("class_members.cpp", "false-sharing", "clang++ -O3 2 pin"),
    *_program("fork_join.c", "false-sharing", "gcc -O2 2", "clang -O2 -DSTEPS=8000000 2"),
    *_program("task_pool.c", "false-sharing", "gcc -O2 2", "clang -O1 -DSTEPS=200000 2"),
    *_program("traded_slots.c", "false-sharing", "gcc -O2 2 pin"),
    *_program("goroutines.go", "false-sharing", "go 4"),
    *_program("global_fields.go", "false-sharing", "go 2"),
    *_program("mutex_shards.go", "false-sharing", "go 2"),
    *_program("arc_fields.rs", "false-sharing", "rustc -O 2"),
    *_program("locked_shards.rs", "false-sharing", "rustc -O 2"),
    *_program("dense_table.c", "false-sharing", "gcc -O2 2", "clang -O2 -DENTRIES=4096 2"),
    *_program("called_hook.c", "false-sharing", "gcc -O2 2 pin", "clang -O2 -DTAIL 2"),
    *_program("two_views.c", "false-sharing", "gcc -O2 2"),
    *_program("scanned_array.c", "false-sharing", "gcc -O2 2"),
    *_program("phased_bugs.c", "false-sharing", "gcc -O2 2"),

    *_program("one_counter.c", "true-sharing", "gcc -O2 2", "clang -O0 6", twin=False),
    *_program("one_spinlock.c", "true-sharing", "gcc -O2 2 pin", twin=False),
    *_program("one_mutex.c", "true-sharing", "gcc -O2 2", "clang -O2 4", twin=False),
    *_program("wide_store.c", "true-sharing", "gcc -O2 2 pin", twin=False),
    *_program("queue_slots.c", "true-sharing", "gcc -O3 2", twin=False),
    *_program("shared_table.c", "true-sharing", "gcc -O2 2", twin=False),

    *_program("read_only.c", "nothing", "gcc -O2 4", twin=False),
    *_program("phases.c", "nothing", "gcc -O2 -DPHASE_MS=20 2", "clang -O2 -DPHASE_MS=1 2 pin"),
    *_program("one_core.c", "nothing", "gcc -O2 4"),
    *_program("block_reuse.c", "nothing", "gcc -O2 2 pin", twin=False),
    *_program("rare_neighbour.c", "nothing", "gcc -O2 2", "clang -O2 -DBUSY_WRITER 2 pin"),
    *_program("forked.c", "nothing", "gcc -O2 2"),
    *_program("private_neighbours.c", "nothing", "gcc -O2 2", twin=False),
    *_program("spin_barrier.c", "nothing", "gcc -O2 2 pin", "clang -O2 2", twin=False),
]


def helpers(case: Case) -> list[Path]:
    """The other files that a program is built from."""
    ending = Path(case.source).suffix
    return [SOURCE_DIR / f"harness{ending}"] if ending in (".go", ".rs") else [
        *SOURCE_DIR.glob("*.h")]


def compile_case(case: Case, source: Path, binary: Path, padded: bool = False) -> None:
    """Compile a program or an edited copy of it. A warning is an error."""
    if case.compiler == "go":
        twin = source.parent / "twin.go"
        text = f"package main\n\nconst twinPadding = {120 if padded else 0}\n"
        (written := Path(f"{binary}-twin.go")).write_text(text)
        (overlay := Path(f"{binary}.json")).write_text(
            json.dumps({"Replace": {str(twin): str(written)}}))
        words = ["go", "build", f"-overlay={overlay}", "-o", str(binary), str(source),
                 str(source.parent / "harness.go"), str(twin)]
    elif case.compiler == "rustc":
        words = ["rustc", "--edition=2021", "-Dwarnings", *case.flags,
                 *(["--cfg=padded"] if padded else []), str(source), "-o", str(binary)]
    else:
        words = [case.compiler, "-std=gnu++17" if source.suffix == ".cpp" else "-std=gnu17",
                 "-Wall", "-Wextra", "-Werror", "-pthread", *case.flags,
                 *(["-DPADDED"] if padded else []), str(source), "-o", str(binary)]
    subprocess.run(words, check=True, env=os.environ | {"GOCACHE": str(GO_CACHE)})
    binary.touch()


def build(case: Case, out_dir: Path, padded: bool = False) -> Path:
    """Compile the case or its padded twin, unless the binary is up to date; return its path."""
    if padded and not case.has_twin:
        raise ValueError(f"{case.name} has no padded twin")
    source = SOURCE_DIR / case.source
    binary = out_dir.resolve() / (case.name + ("-padded" if padded else ""))
    inputs = [source, Path(__file__), *helpers(case)]
    if not binary.exists() or any(
            binary.stat().st_mtime <= path.stat().st_mtime for path in inputs):
        out_dir.mkdir(parents=True, exist_ok=True)
        compile_case(case, source, binary, padded)
    return binary


def command(case: Case, binary: Path, seconds: float) -> list[str]:
    """The command line that runs a binary of this case. Ranking takes three times as long."""
    return [str(binary), str(seconds * (3 if case.ranks else 1)), str(case.threads),
            *(["pin"] if case.pinned else [])]


def headline(lines: list[dict[str, Any]]) -> str:
    """The verdict of the costliest line of a c2c report."""
    return lines[0]["verdict"] if lines else "nothing"


def ran_side_by_side(report: dict[str, Any]) -> bool:
    """Two busy CPUs take about half of their samples within a moment of each other's."""
    return bool(report["totals"]["concurrent_samples"] > report["recording"]["samples"] / 5)


def is_right(case: Case, padded: bool, report: dict[str, Any]) -> bool:
    """Whether every finding of a c2c report is the truth, in a run that could have shown it."""
    expect, lines = case.twin_expect if padded else case.expect, report["lines"]
    if expect == "nothing":
        return not lines and (case.takes_turns or ran_side_by_side(report))
    allowed: set[str] = {expect}
    if expect != case.twin_expect == "true-sharing":  # it has both kinds
        allowed.add("mixed")
    if not lines or not {line["verdict"] for line in lines} <= allowed:
        return False
    names = [line["object"] or "" for line in lines]
    return not case.ranks or (len(names) == 3 and all(
        map(str.startswith, names, ("worst", "middle", "least"))))

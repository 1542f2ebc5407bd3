"""A program gives the same output, status and signals with memprof as without it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.programs import PROGRAMS, build
from support.runner import ROOT, Memprof

ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"]
# A shell reports how the command ended, a signal included.
SHELL = ["sh", "-c", '"$@" >out 2>err; echo "status $?"', "sh"]


def outcome(memprof, *command, recorded):
    """Everything that an onlooker sees of a command."""
    words = [*SHELL, *map(str, command)]
    if recorded:
        status = memprof("record", "--", *words).stdout
    else:
        status = Memprof("env", memprof.directory, memprof.prefix)(*words).stdout
    return status.strip(), *((memprof.directory / name).read_text() for name in ("out", "err"))


def check_unchanged(memprof, *command, prints, status=0):
    plain = outcome(memprof, *command, recorded=False)
    assert plain[0] == f"status {status}" and prints in plain[1] + plain[2], plain
    assert outcome(memprof, *command, recorded=True) == plain


def need(tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")


def link_with(library):
    if subprocess.run(["true"], env={"LD_PRELOAD": library}, capture_output=True).stderr:
        pytest.skip(f"{library} is not installed")
    return f"-Wl,--no-as-needed,-l:{library}"


@pytest.mark.parametrize("flags", ["-O2", "-O0"])
@pytest.mark.parametrize("scene, prints, status", [
    ("sentinel", "the coroutine ran", 0), ("false-caller", "the coroutine ran", 0),
    ("wild-call", "crashed with signal 11", 70), ("sandbox", "held", 0), ("distances", "\n", 0),
    ("dlerror", "no error\n/nonexistent", 0), ("interrupted", "0 children failed", 0),
    ("weak-new", "it allocated", 0)])
def test_fragile_programs(memprof, program, flags, scene, prints, status):
    check_unchanged(memprof, program("fragile.c", flags), scene, prints=prints, status=status)


def test_the_strict_sandbox(memprof, program):
    if "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        pytest.skip("a process under a filter cannot enter strict mode")
    check_unchanged(memprof, program("fragile.c"), "strict-sandbox", prints="held")


def test_the_hook_takes_little_stack(memprof, program):
    plain, hooked = (int(outcome(memprof, program("fragile.c", "-Wl,-z,now"), "stack-use",
                                 recorded=recorded)[1]) for recorded in (False, True))
    assert plain < hooked <= 768


def test_the_hook_imports_nothing_that_could_make_a_system_call(plain_build):
    hook = plain_build / "libmemprof-heap.so"
    imports = subprocess.check_output(["nm", "-Du", "--without-symbol-versions", hook], text=True)
    assert set(imports.split()[1::2]) <= {"__libc_stack_end", "_r_debug", "getauxval",
                                          "__getauxval"}
    code = subprocess.check_output(["objdump", "-d", hook], text=True)
    assert "<malloc>:" in code and not re.search(r"\t(syscall|svc|rdtscp?)\b", code)


def test_locked_memory_still_fits_the_usual_limit(user_memprof, program):
    need("prlimit")
    if subprocess.run([*user_memprof.prefix, "prlimit", "--memlock=8388608:", "true"]).returncode:
        pytest.skip("the limit on locked memory is below 8 MiB")
    check_unchanged(user_memprof, "prlimit", "--memlock=8388608:",
                    user_memprof.install(program("fragile.c")), "locked", prints="it fits")


@pytest.mark.parametrize("limit", ["-v", "-d"])
def test_small_blocks_cost_the_program_no_memory(memprof, program, limit):
    command = ["sh", "-c", f'ulimit {limit} 100000; exec "$0" small-blocks', program("fragile.c")]
    plain, hooked = (outcome(memprof, *command, recorded=recorded) for recorded in (False, True))
    assert plain[0] == hooked[0] == "status 0"
    assert int(hooked[1]) < 1.02 * int(plain[1])


@pytest.mark.parametrize("allocator", ["libc.so.6", *ALLOCATORS[:2]])
def test_exceptions_and_dlerror(memprof, program, allocator):
    check_unchanged(memprof, "env", "TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD=9000000000000000000",
                    program("fragile.cpp", link_with(allocator)), prints="bad_alloc was caught")


@pytest.mark.parametrize("flags, prints", [([], "bad_alloc"), (["-DOWN_OPERATORS"], "its own new")])
@pytest.mark.parametrize("parent", ["libc.so.6", ALLOCATORS[0]])
def test_a_cpp_plugin_keeps_its_operators(memprof, program, parent, flags, prints):
    check_unchanged(memprof, program("fragile.c", link_with(parent)), "exec",
                    program("heap_user.c"), "dlopen",
                    program("fragile.cpp", "-shared", "-fPIC", *flags), prints=prints)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_other_allocators(memprof, program, allocator):
    check_unchanged(memprof, program("fragile.c", link_with(allocator)), "interrupted",
                    prints="0 children failed")


@pytest.mark.parametrize("style", ["clang -O1 -fsanitize=memory"] + [
    f"{compiler} -O1 -fsanitize={sanitizer}" for compiler in ("gcc", "clang")
    for sanitizer in ("address", "thread", "undefined", "leak")])
def test_sanitizers(memprof, tmp_path, style):
    command = ["setarch", "-R", build(PROGRAMS / "heap_user.c", tmp_path, style), "reuse"]
    if subprocess.run([*command[:2], "true"], capture_output=True).returncode:
        pytest.skip("some sanitizers need address randomisation turned off, which is forbidden")
    check_unchanged(memprof, *command, prints="done")


def test_a_script_that_sets_the_sanitizers_options(memprof, tmp_path):
    binary = build(PROGRAMS / "heap_user.c", tmp_path, "gcc -O1 -fsanitize=address")
    check_unchanged(memprof, "env", "ASAN_OPTIONS=detect_leaks=0", binary, "block", prints="done")


def test_the_c_library_preloaded_ahead_of_the_hook(memprof, program):
    check_unchanged(memprof, "sh", "-c", 'LD_PRELOAD=libc.so.6:$LD_PRELOAD "$0" errno',
                    program("heap_user.c"), prints="done")


def test_a_malloc_of_another_version_is_left_alone(memprof, program, tmp_path):
    (tmp_path / "versions").write_text("OWN_1 { malloc; free; };")
    library = program("own_malloc.c", "-shared", "-fPIC", "-fno-builtin",
                      f"-Wl,--version-script,{tmp_path}/versions")
    check_unchanged(memprof, "sh", "-c", 'LD_PRELOAD=$LD_PRELOAD:$1 "$0" dlerror',
                    program("fragile.c"), library, prints="no error")


def test_a_leak_is_still_reported(memprof, tmp_path):
    binary = build(PROGRAMS / "heap_user.c", tmp_path, "gcc -O1 -fsanitize=address")
    plain, hooked = (outcome(memprof, binary, "offsets", recorded=recorded)
                     for recorded in (False, True))
    # A stale pointer on a stack can hide a block or two, in any run.
    counts = [int(re.search(r"leaked in (\d+)", run[2])[1]) for run in (plain, hooked)]
    assert plain[0] == hooked[0] and min(counts) > 200


def test_musl(memprof, tmp_path):
    need("musl-gcc")
    binary = build(PROGRAMS / "heap_user.c", tmp_path, "musl-gcc -O2")
    check_unchanged(memprof, binary, "offsets", prints="done")
    assert memprof("record", "--", binary, "errno").stdout == "done\n"


def test_a_32_bit_program(memprof):
    if not os.path.exists("/lib32/libc.so.6") or subprocess.run(
            ["sh", "-c", "/lib32/libc.so.6"], capture_output=True).returncode:
        pytest.skip("no 32-bit program runs here")
    check_unchanged(memprof, "/lib32/libc.so.6", prints="GNU C Library")


def test_a_setuid_child(user_memprof):
    if os.geteuid():
        pytest.skip("making a setuid program takes root")
    copy = user_memprof.install("/usr/bin/id")
    copy.chmod(0o4755)
    check_unchanged(user_memprof, copy, prints="uid=")


def test_boost_fibers(memprof, program):
    if not os.path.exists("/usr/include/boost/context/fiber.hpp"):
        pytest.skip("Boost.Context is not installed")
    check_unchanged(memprof, program("fibers.cpp", "-Wl,--no-as-needed,-lboost_context"),
                    prints="\n")


def test_greenlets(memprof):
    pytest.importorskip("greenlet")
    check_unchanged(memprof, "env", "PYTHONMALLOC=malloc", sys.executable, "-c", """
import greenlet
def count(n):
    return n and len(str(n) * greenlet.getcurrent().parent.switch()) + count(n - 1)
coroutines = [greenlet.greenlet(lambda: count(50)) for _ in range(200)]
print(sum(each.switch(*[9][:turn]) or 0 for turn in range(51) for each in coroutines))
""", prints="163800")


@pytest.mark.parametrize("command, prints, status", [
    ([sys.executable, "-c", "import multiprocessing as m\n"
      "print(m.Pool(2).map(hex, range(9999))[-1])"], "0x270e", 0),
    ([sys.executable, "-c", "import os; print('aborting', flush=True); os.abort()"],
     "aborting", 134),
    (["perl", "-e", 'my %h = map { ("k$_", [$_]) } 1 .. 200000; print scalar keys %h'],
     "200000", 0),
    (["node", "-e", "new (require('worker_threads').Worker)("
      "'console.log(Array.from({length: 1e6}, (_, i) => String(i)).sort()[5])', {eval: true})"],
     "10000", 0),
], ids=["python", "abort", "perl", "node"])
def test_interpreters(memprof, command, prints, status):
    need(command[0])
    check_unchanged(memprof, *command, prints=prints, status=status)


def test_a_jvm(memprof, plain_build):
    need("javac")
    check_unchanged(memprof, "java", ROOT / "bench" / "Maps.java", 20, prints="200000")


def test_go(memprof, tmp_path, plain_build):
    need("go")
    (tmp_path / "sum.go").write_text("""package main
// #include <stdlib.h>
import "C"
func main() {
    sums := make(chan int)
    for g := 0; g < 50; g++ {
        go func() {
            for i := 0; i < 2000; i++ { C.free(C.malloc(C.size_t(i + 1))) }
            sums <- 2000
        }()
    }
    total := 0
    for g := 0; g < 50; g++ { total += <-sums }
    println(total)
}""")
    subprocess.run(["go", "build", "sum.go"], cwd=tmp_path, check=True,
                   env={**os.environ, "GOCACHE": str(plain_build / "go-cache")})
    check_unchanged(memprof, "./sum", prints="100000")


def test_chromium(memprof, tmp_path, plain_build):
    need("chromium")
    (tmp_path / "page.html").write_text("<script>document.write(6 * 7, ' it is')</script>")
    check_unchanged(memprof, "sh", "-c", "chromium --headless --no-sandbox --disable-gpu "
                    "--disable-background-networking --dump-dom page.html 2>/dev/null",
                    prints="42 it is")


def test_a_parallel_build(memprof, tmp_path):
    (tmp_path / "Makefile").write_text(f"""VPATH = {PROGRAMS}
CFLAGS = -O2
all: fragile.o heap_user.o owners.o shapes.o ; cksum $^
""")
    check_unchanged(memprof, "make", "-s", "-B", "-j2", prints="owners.o")

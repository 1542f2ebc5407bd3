"""A patch applies, compiles without a warning and parts the data, or c2c says why not."""

import os
import random
import subprocess

import pytest

from support.recordings.contended import compile_source, contended
from support.reports import findings

NEIGHBOURS = [(0, 8)]
TWO_MEMBERS = "struct stats {\n    long rx;\n    long tx;\n};\n\nstruct stats shared;\n"
RUST = "use std::sync::atomic::{AtomicU64, Ordering::Relaxed};\n"
GO = 'package main\n\nimport "sync/atomic"\n\n'


def apply(memprof, tool=("patch", "-s", "-p1", "--binary")):
    """Applies the patch, which must be the lines that the text and the JSON show."""
    finding, = findings(memprof.json("c2c"))
    text = memprof("c2c").stdout
    result = memprof("c2c", "--format", "patch", "-o", "fix.diff")
    patch = (memprof.directory / "fix.diff").read_bytes()
    assert "is in the patch" in result.stderr and "may be an ABI" in result.stderr, result.stderr
    for mark, key in ("-", "removed"), ("+", "added"):
        lines = [line[1:].lstrip("\ufeff").expandtabs(4)
                 for line in patch.decode().splitlines()[2:] if line[0] == mark]
        assert lines == [line for change in finding["patch"]["changes"] for line in change[key]]
        shown = [line.split()[:3] for line in text.splitlines()]
        assert all(f"{mark} {line}".split()[:3] in shown for line in lines[:8])
    subprocess.run(tool, input=patch, cwd=memprof.directory, check=True)


def refusal(memprof):
    result = memprof("c2c", "--format", "patch")
    assert result.stdout == "" and "is left out" in result.stderr and "is empty" in result.stderr
    return result.stderr


# Each ends with what must hold once it is patched. APART(a, b) is that they are on two lines.
@pytest.mark.parametrize("name, text, pairs, check", [
    ("a.c", TWO_MEMBERS, NEIGHBOURS, "APART(shared.rx, shared.tx)"),
    ("a.c", "struct { long a, *b, c; } shared;", NEIGHBOURS,
     "APART(shared.a, shared.b) && !APART(shared.b, shared.c)"),
    ("a.c", "struct { long a; int (*hook)(int, int); } shared;", NEIGHBOURS,
     "APART(shared.a, shared.hook)"),
    ("a.c", "#include <stdio.h>\n#ifdef NEVER\n#include <math.h>\n#endif\n"
     "typedef struct\n{\n  unsigned flag : 1;\n  int n;\n} slot;\nslot shared[4];", [(4, 12)],
     "APART(shared[0].n, shared[1].n)"),
    ("a.c", "long shared = 1;\n/* long next; */ long next = 2;", NEIGHBOURS,
     "__alignof__(shared) == 64 && __alignof__(next) == 64"),
    ("a.c", "#define AT(i) shared[i]\nlong shared[4] = {0};\n"
     "enum { COUNT = sizeof shared / sizeof(shared[0]) };\n"
     "long sum(int i) { return 2 * shared[i] + AT(shared[0]); }", NEIGHBOURS,
     "APART(shared[0], shared[1]) && COUNT == 4"),
    ("a.c", "long shared[3] = {1, [2] = (2 + 3),};", NEIGHBOURS, "APART(shared[0], shared[1])"),
    ("a.cpp", "struct A { long a; };\nstruct C { long c; };\n"
     "struct Both : A, C {} shared;", NEIGHBOURS, "APART(shared.a, shared.c)"),
    ("a.c", "struct { int n; long rows[4][3]; } shared;\n"
     "long *row(int i) { return shared.rows[i]; }", [(24, 32)],
     "APART(shared.rows[0].value[2], shared.rows[1].value[0])"),
    ("a.cpp", "template <class T> class Slot final { public: T value{}; };\nSlot<long> shared[4];",
     NEIGHBOURS, "APART(shared[0], shared[1])"),
    ("a.cpp", "struct Base { long a; };\nstruct Two : Base {\n  void f() {}\n"
     "  long b{0};\n} shared;", NEIGHBOURS, "APART(shared.a, shared.b)"),
    ("a.cpp", "#include <array>\nstd::array<long, 4> shared{};\n"
     "void clear() { for (auto &n : shared) n = 0; }", NEIGHBOURS, "sizeof(shared) == 256"),
])
def test_c_and_cpp(memprof, tmp_path, name, text, pairs, check):
    source = contended(tmp_path, name, text + "\n", pairs)
    apply(memprof)
    with source.open("a") as file:
        file.write("#define APART(a, b) (__alignof__(shared) >= 64 && "
                   "((char *)&(a) - (char *)&shared) / 64 != "
                   "((char *)&(b) - (char *)&shared) / 64)\n"
                   "void broken(void) __attribute__((error(\"still together\")));\n"
                   f"void check(void) {{ if (!({check})) broken(); }}\n")
    compile_source(source, "-O1", strict=True)


def test_a_written_member_is_moved_out_of_a_scanned_array(memprof, tmp_path):
    source = contended(tmp_path, "a.c", "struct peer {\n  int weight;\n  int beat;\n};\n"
                       "struct peer shared[8];\nint beat(int i) { return shared[i].beat++; }\n",
                       [(4, 8), (4, 16)], second_writes=False)
    apply(memprof)
    assert "beat;" not in source.read_text() and "shared_beat[i].value++" in source.read_text()
    compile_source(source, strict=True)


@pytest.mark.parametrize("name, text, pairs, distance", [
    ("a.rs", RUST + "#[derive(Debug)]\nstruct S { a: AtomicU64, pub b: AtomicU64 }\n"
     "impl S { const fn new(b: AtomicU64) -> Self { Self { a: AtomicU64::new(0), b } } }\n"
     "#[no_mangle]\nstatic SHARED: S = S::new(AtomicU64::new(0));\n"
     "fn main() { SHARED.a.store(1, Relaxed); let (a, b): (&AtomicU64, &AtomicU64) = "
     "(&SHARED.a, &SHARED.b); print!(\"{}\", "
     "(a as *const _ as usize).abs_diff(b as *const _ as usize)); }",
     NEIGHBOURS, 64),
    ("a.rs", RUST + "const ZERO: AtomicU64 = AtomicU64::new(0);\n#[no_mangle]\n"
     "static SHARED: [AtomicU64; 4] = [ZERO; 4];\n"
     "fn first(all: &[AtomicU64]) -> u64 { all[0].load(Relaxed) }\n"
     "fn main() { print!(\"{}\", first(&SHARED) + std::mem::size_of_val(&SHARED[0]) as u64); }",
     NEIGHBOURS, 64),
    ("a.go", GO.replace('"sync/atomic"', '"unsafe"') +
     "type stats struct {\n\t// Counts.\n\ta, b int64\n}\n\n"
     "var shared = stats{1, 2}\nvar more = []*stats{{3, 4}, {a: 5}}\n\n"
     "func main() { shared.b++; print(unsafe.Offsetof(shared.b)) }",
     NEIGHBOURS, 72),
    ("a.go", GO + "var shared [4]atomic.Int64\n\nfunc main() {\n\tshared[1].Add(7)\n"
     "\tfor i, n := range shared {\n\t\tif i == 1 {\n\t\t\tprint(n.Load())\n\t\t}\n\t}\n}",
     NEIGHBOURS, 7),
])
def test_rust_and_go(memprof, tmp_path, name, text, pairs, distance):
    source = contended(tmp_path, name, text + "\n", pairs)
    advice = findings(memprof.json("c2c"))[0]["advice"]
    assert ("CachePadded" if name == "a.rs" else "]byte") in advice and "alignas" not in advice
    apply(memprof)
    run = subprocess.run([compile_source(source, strict=True)], capture_output=True, text=True)
    assert run.stdout + run.stderr == str(distance)


@pytest.mark.parametrize("tool", [("patch", "-s", "-p1", "--binary"), ("git", "apply")])
@pytest.mark.parametrize("name, change", [
    ("a.c", lambda text: text.replace("\n", "\r\n")), ("a.c", str.rstrip),
    ("a.c", lambda text: text.replace("\n", " ").rstrip()), ("a.c", lambda text: "\ufeff" + text),
    ("my src/caf\u00e9 1.c", lambda text: text.replace("    ", "\t"))],
    ids=["crlf", "no-last-line-end", "one-line", "bom", "spaces"])
def test_files_as_they_are_saved(memprof, tmp_path, name, change, tool):
    source = contended(tmp_path, name, change(TWO_MEMBERS), NEIGHBOURS)
    before = source.read_bytes()
    apply(memprof, tool)
    after = source.read_bytes()
    include = b"#include <stdalign.h>" + (b"\r\n" if b"\r" in before else b"\n")
    assert include in after and after.replace(include, b"").replace(b"alignas(64) ", b"") == before
    compile_source(source, strict=True)


@pytest.mark.parametrize("name, text, reason", [
    ("a.c", "#define COUNTER(name) long name\nstruct { COUNTER(a);\nCOUNTER(b); } shared;",
     "b comes out of a macro at a.c:3"),
    ("a.c", "#include <time.h>\nstruct timespec shared;", "belongs to the system"),
    ("a.c", "struct __attribute__((packed)) h { long a, b; } shared;", "is packed"),
    ("a.c", "struct h { long a, b; } shared;\n_Static_assert(sizeof(struct h) == 16, \"\");",
     "asserted at a.c:2"),
    ("a.c", "long shared[4];\nlong *all(void) { return shared; }", "at a.c:2 may need"),
    ("a.c", "long shared[4];\nint n = sizeof shared / sizeof(long);", "at a.c:2 may need"),
    ("a.c", "long shared[4];\nlong f(void) { long shared[1] = {1}; return shared[0]; }",
     "declared again at a.c:2"),
    ("a.cpp", "#include <atomic>\nstd::atomic<long> shared[4];\n"
     "extern std::atomic<long> shared[4];", "declared again at a.cpp:3"),
    ("a.cpp", "namespace n { extern \"C\" long shared[4]; }\nlong n::shared[4];",
     "cannot rewrite the declaration at a.cpp:2"),
    ("a.c", "long shared[2][1] = {{1}, {2}};", "cannot rewrite the declaration"),
    ("a.c", "#include <stdlib.h>\nstruct s { long n; } shared[4];\n"
     "void *more(void *p) { return realloc(p, 9 * sizeof(struct s)); }", "realloc at a.c:3"),
    ("a.c", "#include <stdlib.h>\nstruct s { long n; } shared[4];\n"
     "void *more(struct s *p, size_t size) { return realloc(p, size); }", "realloc at a.c:3"),
    ("a.c", "struct s { long n; } shared[4];\n"
     "void *pool_alloc(long size) { return (void *)size; }\n"
     "void *one(struct s *p) { return p = pool_alloc(sizeof *p); }",
     "pool_alloc at a.c:3 would not"),
    ("a.go", "package main\n\ntype s struct{ a, b int64 }\ntype t struct{ a, b int64 }\n\n"
     "var shared s\n\nfunc main() { shared.a++; print(t(shared).b) }", "conversion at a.go:8"),
    ("a.rs", RUST + "struct S { a: AtomicU64, b: AtomicU64 }\n#[no_mangle]\n"
     "static SHARED: S = S { a: AtomicU64::new(0), b: AtomicU64::new(0) };\n"
     "fn main() { let S { a, b } = &SHARED; a.store(b.load(Relaxed), Relaxed); }",
     "pattern at a.rs:5"),
    ("a.c", "struct { long a, b; } shared; /* \x1b[2J */", "control characters"),
    ("a.go", "package main\n\ntype s struct{ a, b, _ int64 }\n\nvar shared = s{1, 2, 3}\n\n"
     "func main() { shared.a++ }", "has no keys"),
])
def test_what_cannot_be_done_safely_is_declined(memprof, tmp_path, name, text, reason):
    contended(tmp_path, name, text + "\n", NEIGHBOURS)
    assert reason in refusal(memprof)
    assert reason in " ".join(memprof("c2c").stdout.partition("No patch: ")[2].split())


def test_a_source_that_is_newer_or_gone_is_declined(memprof, tmp_path):
    source = contended(tmp_path, "a.c", TWO_MEMBERS, NEIGHBOURS)
    memprof("c2c", "--format", "patch")
    assert source.read_text() == TWO_MEMBERS
    os.utime(source, (2**32, 2**32))
    assert "a.c is newer than the binary" in refusal(memprof)
    source.unlink()
    assert "cannot be read" in refusal(memprof)


def test_a_source_outside_the_current_directory_is_left_out(memprof, tmp_path):
    contended(tmp_path, "a.c", TWO_MEMBERS, NEIGHBOURS)
    (tmp_path / "below").mkdir()
    (tmp_path / "memprof.data").rename(tmp_path / "below" / "memprof.data")
    below = type(memprof)(memprof.binary, tmp_path / "below")
    assert "not below the current directory" in refusal(below)


def test_true_sharing_is_left_out(memprof, tmp_path):
    contended(tmp_path, "a.c", TWO_MEMBERS, [(0, 0)])
    assert "it is true sharing" in refusal(memprof)


@pytest.mark.parametrize("name, text", [
    ("a.cpp", "struct s { int n; long a[4]; } shared;\nlong f(int i) {\n  long t = 0;\n"
     "  for (long n : shared.a) t += n;\n"
     "  return t + shared.a[i] + sizeof shared.a + *R\"(])\";\n}\n"),
    ("a.rs", RUST + "struct S { n: AtomicU64, a: AtomicU64, b: AtomicU64 }\n#[no_mangle]\n"
     "static SHARED: S = S { n: AtomicU64::new(0), a: AtomicU64::new(0), b: AtomicU64::new(0) };\n"
     "fn main() { SHARED.n.store(SHARED.a.load(Relaxed) + SHARED.b.load(Relaxed), Relaxed); }\n"),
    ("a.go", "package main\n\nvar shared [4]int64\n\nfunc main() {\n\tfor _, n := range shared {\n"
     "\t\tshared[1] += n\n\t}\n}\n")])
def test_any_text_gives_a_patch_that_applies_or_none(memprof, tmp_path, name, text):
    """The source is not what was compiled, but its date does not show that."""
    source = contended(tmp_path, name, text, [(8, 16)])
    rng, patches = random.Random(7), 0
    for _ in range(25):
        at = rng.randrange(len(text))
        source.write_text(text[:at] + rng.choice(["", *"(){}[]<>,;\"'#\n", "/*"])
                          + text[at + rng.choice([0, 1, 3, 999]):])
        os.utime(source, (1, 1))
        if patch := memprof("c2c", "--format", "patch").stdout:
            subprocess.run(["patch", "-s", "-p1", "--dry-run", "-F0"], input=patch, text=True,
                           cwd=tmp_path, check=True)
            patches += 1
    assert patches


def test_other_allocations_of_an_aligned_type_are_aligned(memprof, tmp_path):
    source = contended(tmp_path, "a.c", """#include <stdlib.h>
typedef struct s { long n; } slot;
slot shared[4];
struct pool { slot *all; } pool;
void fill(int n) { pool.all = malloc(n * sizeof *pool.all + 1); }
void *one(void) { return calloc(1, sizeof(struct s)); }
void *other(char *all) { return malloc(sizeof *all); }
""", NEIGHBOURS)
    apply(memprof)
    text = source.read_text()
    assert "aligned_alloc(64, (n * sizeof *pool.all + 1 + 63) / 64 * 64)" in text
    assert "calloc_aligned(1, sizeof(struct s))" in text and "malloc(sizeof *all)" in text
    compile_source(source, strict=True)

"""Programs that use a release's libmemprof still link, run and compile."""

import re

import pytest

from releases import run
from support.runner import ROOT


def library_of(build):
    library, = build.glob("libmemprof.so.*")
    return library


def exported(library):
    """Each as "name@VERSION". A program needs the version to exist, and not to be the default."""
    listing = run("nm", "-D", "--defined-only", library).replace("@@", "@")
    return set(re.findall(r" [^A] (\S+)$", listing, re.M))


def test_every_symbol_is_exported_with_its_version(release_tree, plain_build):
    old = library_of(release_tree / "build")
    new = plain_build / old.name
    assert f"soname: [{old.name}]" in run("readelf", "-d", new)
    assert exported(old) and exported(old) - exported(new) == set()


def declarations(headers):
    """C++ statements that print the layout, type or value of all that the headers declare."""
    text = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in headers), flags=re.S)
    for struct, body in re.findall(r"struct (memprof_\w+) \{(.*?)\};", text, re.S):
        yield f'printf("size of {struct}: %zu\\n", sizeof({struct}));'
        for member in re.findall(r"(\w+)(?:\[\w*\])?[,;]", body):
            yield (f'printf("{struct}.{member}: %zu %s\\n", offsetof({struct}, {member}), '
                   f"typeid(decltype({struct}::{member})).name());")
    for enum, body in re.findall(r"enum (memprof_\w+) \{(.*?)\};", text, re.S):
        yield f'printf("width of {enum}: %zu\\n", sizeof({enum}));'
        for name in re.findall(r"\bMEMPROF_\w+", body):
            yield f'printf("{name}: %lld\\n", (long long){name});'
    for function in re.findall(r"\b(memprof_\w+)\(", text):
        yield f'printf("{function}: %s\\n", typeid({function}).name());'


def test_structs_enums_and_functions_are_declared_alike(release_tree, plain_build, tmp_path):
    """A struct may grow at its end. Nothing else may change."""
    headers = sorted((release_tree / "include" / "memprof").glob("*.h"))
    includes = ["cstdio", "typeinfo", *(f"memprof/{path.name}" for path in headers)]
    (tmp_path / "describe.cpp").write_text(
        "".join(f"#include <{name}>\n" for name in includes)
        + "int main() {\n" + "\n".join(declarations(headers)) + "\n}\n")

    def describe(tree):
        run("g++", "-I", tree / "include", "describe.cpp", "-o", "describe", cwd=tmp_path)
        return dict(line.split(": ") for line in run(tmp_path / "describe").splitlines())

    was, now = describe(release_tree), describe(ROOT)
    assert {"memprof_sample.comm", "MEMPROF_MIXED", "memprof_open"} < set(was)
    assert {name: (value, now[name]) for name, value in was.items()
            if (int(now[name]) < int(value) if name.startswith("size of") else now[name] != value)
            } == {}


@pytest.mark.parametrize("header", ["the release's", "today's"])
def test_a_program_of_the_release_runs(release_tree, plain_build, fake_run, tmp_path, header):
    """With the release's header it is an old binary, and with today's it is old source rebuilt."""
    old_build = release_tree / "build"
    tree, build = (ROOT, plain_build) if header == "today's" else (release_tree, old_build)
    user = tmp_path / "user"
    run("g++", "-I", tree / "include", release_tree / "tests" / "programs" / "library_user.cpp",
        build / library_of(old_build).name, "-o", user)
    path = fake_run().contend("alpha", 300).rest(100).write(tmp_path / "data")

    def said(build):
        env = {"LD_LIBRARY_PATH": str(build), "LD_BIND_NOW": "1"}
        assert f"=> {build}/libmemprof" in run(user, env=env | {"LD_TRACE_LOADED_OBJECTS": "1"})
        rows = [line.split() for line in run(user, path, env=env).splitlines()]
        # Of a finding, only the address: its verdict and cost may change.
        return sorted(row[:2] if row[0] == "finding" else row for row in rows
                      if row[0] in ("sample", "finding", "access", "error"))

    now = said(plain_build)
    assert {row[0] for row in now} == {"sample", "finding", "access"}
    assert header == "today's" or now == said(old_build)

"""make install, dist and deb, and the library as its users get it."""

import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from support.recordings.measured_run import MeasuredRun, Place
from support.busy_machine import record_on_two_cpus
from support.recordings.perffile import Event, PerfFile
from support.runner import ROOT, Memprof


def run(*argv, status=0, cwd=None, **env):
    result = subprocess.run(list(map(str, argv)), env={"PATH": os.environ["PATH"], **env}, cwd=cwd,
                            text=True, capture_output=True, timeout=600, umask=0o077)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def files_under(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def public():
    """A directory that an ordinary user can reach."""
    with tempfile.TemporaryDirectory(prefix="memprof-test-") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


@pytest.fixture(scope="module")
def installed(plain_build, public):
    """Packs and installs from an unpacked source archive, and then removes that tree."""
    run("make", "-C", ROOT, "dist", f"BUILD={public}")
    archive, = public.glob("*.tar.gz")
    run("tar", "-xf", archive, "-C", public)
    tree = public / archive.name.removesuffix(".tar.gz")
    # The objects are borrowed to save the time of compiling. They keep their dates.
    (tree / "build").mkdir()
    for pattern in ("src", "mem", "topology", "headers-found", "memprof", "lib*"):
        run("cp", "-a", *plain_build.glob(pattern), tree / "build")
    run("make", "install", "PREFIX=~/my-prefix", cwd=tree, HOME=public)
    if shutil.which("dpkg-shlibdeps"):
        run("make", "deb", cwd=tree)
        shutil.copy(*(tree / "build").glob("*.deb"), public / "memprof.deb")
    shutil.rmtree(tree)
    return public / "my-prefix"


@pytest.fixture(scope="module")
def deb(installed, public):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("dpkg-dev is not installed")
    run("dpkg-deb", "-x", public / "memprof.deb", public / "root")
    return public / "root" / "usr"


def test_install_and_uninstall(plain_build, memprof, tmp_path):
    root = tmp_path / "a stage" / "opt" / "m p"
    make = ["make", "-C", ROOT, f"BUILD={os.path.relpath(plain_build, ROOT)}", "-o", "all",
            f"DESTDIR={tmp_path}/a stage"]
    run(*make, "install", "PREFIX=/opt/m p")
    pages = ["", *(f"-{name}" for name in re.findall(r"^  (\w+) ", memprof("--help").stdout, re.M))]
    assert files_under(root) == {
        "bin/memprof", "include/memprof/memprof.h", "lib/libmemprof.so", "lib/libmemprof.so.1",
        "lib/pkgconfig/memprof.pc", "share/bash-completion/completions/memprof",
        "share/zsh/site-functions/_memprof", *(f"share/man/man1/memprof{page}.1" for page in pages),
        *(f"lib/memprof/{hook.name}" for hook in plain_build.glob("libmemprof-heap*.so"))}
    assert all(path.stat().st_mode & 0o004 and path.stat().st_size for path in root.rglob("*")
               if path.is_file())
    flags = run("pkg-config", "--cflags", "--libs", "memprof",
                PKG_CONFIG_PATH=root / "lib/pkgconfig")
    assert flags.stdout.strip() == r"-I/opt/m\ p/include -L/opt/m\ p/lib -lmemprof"
    (root / "bin" / "other").touch()
    run(*make, "uninstall", "PREFIX=/opt/m p")
    assert files_under(root) == {"bin/other"}
    assert "absolute" in run(*make, "install", "PREFIX=here", status=2).stderr


def test_the_archive_has_every_file_of_the_repository(installed, public):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    with tarfile.open(*public.glob("*.tar.gz")) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    tracked = run("git", "-c", f"safe.directory={ROOT}", "ls-files", cwd=ROOT).stdout.splitlines()
    assert set(tracked) - packed <= {".gitignore"} and "build" not in packed


def test_the_package_names_what_it_needs(deb, public, memprof):
    fields = run("dpkg-deb", "-f", public / "memprof.deb").stdout
    assert f"Version: {memprof('--version').stdout.split()[1]}\n" in fields
    assert re.search("^Depends: .*libdw1.*libzydis", fields, re.M)
    listing = run("dpkg-deb", "-c", public / "memprof.deb").stdout.splitlines()
    assert all(re.match(r"(.rw.r-.r-.|lrwxrwxrwx) root/root", line) for line in listing)
    assert {"share/man/man1/memprof-c2c.1.gz", "share/zsh/vendor-completions/_memprof",
            "share/doc/memprof/README.md"} <= files_under(deb)


@pytest.mark.parametrize("copy", ["installed", "deb"])
def test_an_ordinary_user_finds_the_bug_with_the_tree_gone(request, user_memprof, demo, copy):
    memprof = Memprof(request.getfixturevalue(copy) / "bin" / "memprof", user_memprof.directory,
                      user_memprof.prefix)
    bug = memprof.install(demo[0])
    found = record_on_two_cpus(memprof, "c2c", "--duration", "0.4", "--", bug)["lines"]
    assert [line["verdict"] for line in found] == ["false-sharing"]
    assert {use["data"] for use in found[0]["accesses"]} == {"stats.rx_packets", "stats.tx_packets"}
    assert "stats.tx_packets++" in memprof("c2c", "--format", "html").stdout
    maps = memprof("record", "--", "cat", "/proc/self/maps")
    assert f"{memprof.binary.parent.parent}/lib/memprof/libmemprof-heap.so" in maps.stdout


@pytest.fixture(scope="module")
def link(installed, public):
    def build(source, *compiler):
        flags = run("pkg-config", "--cflags", "--libs", "memprof",
                    PKG_CONFIG_PATH=installed / "lib" / "pkgconfig").stdout.split()
        run(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", ROOT / source, *flags,
            f"-Wl,-rpath,{installed}/lib", "-o", public / Path(source).stem)
        return public / Path(source).stem
    return build


@pytest.fixture(scope="module")
def ask(link):
    user = link("tests/programs/library_user.cpp", "g++", "-fsanitize=address")

    def lines(*args):
        rows = [line.split(" ", 1) for line in run(user, *args).stdout.splitlines()]
        return lambda kind: [rest for first, rest in rows if first == kind]
    return lines


def test_the_library_exports_its_header_and_nothing_else(installed):
    library = installed / "lib" / "libmemprof.so"
    header = (installed / "include/memprof/memprof.h").read_text()
    declared = re.findall(r"^\w.*?\b(memprof_\w+)\(", header, re.M)
    exported = re.findall(r" [^A] (\S+)", run("nm", "-D", "--defined-only", library).stdout)
    assert len(declared) >= 7
    assert sorted(name.split("@@MEMPROF_")[0] for name in exported) == sorted(declared)
    assert "soname: [libmemprof.so.1]" in run("readelf", "-d", library).stdout


def test_the_example(link, fake_run, tmp_path):
    example = link("examples/list_findings.c", "gcc", "-std=c99")
    path = fake_run(soft=True).contend("alpha", 300).rest(100).write(tmp_path / "data")
    assert re.fullmatch(r"400 samples, 300 of them writing\nfalse sharing, up to 75%\n"
                        r"  thread 101: alpha.left fake_run.c:\d+\n"
                        r"  thread 102: alpha.right fake_run.c:\d+\n",
                        run(example, path).stdout)
    MeasuredRun(fake_run(soft=True)).phase([Place("alpha", "first", 100, 60)]).write(path)
    assert "false sharing, fixing it saves 40%" in run(example, path).stdout
    assert "absent" in run(example, tmp_path / "absent", status=1).stderr


def test_the_library_agrees_with_the_program(ask, memprof, fake_run, tmp_path):
    side = fake_run().contend("beta", 40, gap=0).contend("alpha", 48).rest(112)
    said = ask(side.write(tmp_path / "memprof.data"))
    assert said("version") == memprof("--version").stdout.split()[1:]
    assert said("finding") == [f"{side.at['alpha']:#x} 1 0.24 48",
                               f"{side.at['beta']:#x} 2 0.20 40"]
    assert said("access")[:2] == ["101 0 8 alpha.left first", "102 8 8 alpha.right second"]
    samples = map(json.loads, memprof("script", "--format", "json").stdout.splitlines())
    assert said("sample") == 2 * [
        "{time} {tid} {cpu} {addr} {weight} ".format(**sample)
        + ("l3 1 fake_run" if i < 88 else "l1 0 fake_run")
        for i, sample in enumerate(samples)]
    assert said("warning") == said("error") == []


def test_the_library_tells_what_went_wrong(ask, tmp_path):
    path = tmp_path / "data"
    file = PerfFile([Event(fields=("ip", "tid", "time", "addr", "data_src"))]).process()
    file.sample()
    file.lost(5)
    said = ask(file.write(path))
    assert said("sample")[0].split()[2] == "-1" and said("error") == []
    assert re.search("too few samples.*5 records were lost", " ".join(said("warning")))
    assert ask(path, 32)("error") == [] and "size" in ask(path, 0)("error")[0]
    assert "later libmemprof" in ask(path, 32, 1)("error")[0]
    path.write_text("hello\n" * 100)
    said = ask(path)
    assert str(path) in said("error")[0] and said("sample") == said("finding") == []

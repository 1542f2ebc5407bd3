"""Runs the binary under test as a user would, and checks what every run must satisfy."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Link this with a program whose threads might otherwise share a CPU for the whole of a short run.
PINNING = ROOT / "tests" / "programs" / "pinned.c"
NOBODY = 65534
TIMEOUT = 120
SANITIZER_REPORT = re.compile(r"(Address|Leak|Thread|UndefinedBehavior)Sanitizer|runtime error:")


class Memprof:
    """Callable that runs memprof in `directory`, which is also its HOME."""

    def __init__(self, binary, directory, prefix=()):
        self.binary = Path(binary)
        self.directory = Path(directory)
        self.prefix = [str(word) for word in prefix]

    def __call__(self, *args, status=0, input=None, env=None):
        """Run to the end. `input` may be text or bytes; `status=None` accepts any exit status.

        Output is decoded strictly, so a run that prints invalid UTF-8 fails its test.
        """
        data = input.encode() if isinstance(input, str) else input or b""
        raw = subprocess.run(self._argv(args), cwd=self.directory, env=self._environment(env),
                             input=data, capture_output=True, timeout=TIMEOUT)
        return self._checked(raw.args, raw.returncode, raw.stdout, raw.stderr, status)

    def json(self, subcommand, *args, **options):
        """Run with `--format json`, and parse standard output."""
        return json.loads(self(subcommand, "--format", "json", *args, **options).stdout)

    def start(self, *args, env=None):
        """Start as a shell starts a job in the foreground, Ctrl-C and all. End it with finish()."""
        return subprocess.Popen(self._argv(args), cwd=self.directory, env=self._environment(env),
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, start_new_session=True,
                                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

    def finish(self, process, status=0):
        stdout, stderr = process.communicate(timeout=TIMEOUT)
        return self._checked(process.args, process.returncode, stdout, stderr, status)

    def under(self, *wrapper):
        """The same runner, with memprof started by a wrapper command."""
        return Memprof(self.binary, self.directory, [*self.prefix, *wrapper])

    def install(self, path):
        """Copy a program or file to where this runner's user can reach it; return the copy."""
        copy = Path(shutil.copy(path, self.directory))
        copy.chmod(0o755)
        return copy

    def unprivileged(self, directory):
        """A runner for an ordinary user, working in an empty directory that anyone can reach."""
        if os.geteuid() != 0:
            return Memprof(self.binary, directory)
        os.chmod(directory, 0o755)
        os.chown(directory, NOBODY, NOBODY)
        drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        there = Memprof(self.binary, directory)
        for hook in self.binary.parent.glob("libmemprof-heap*.so"):
            there.install(hook)
        return Memprof(there.install(self.binary), directory, drop)

    def _argv(self, args):
        return [*self.prefix, str(self.binary), *map(str, args)]

    def _environment(self, extra):
        return {"PATH": os.environ["PATH"], "HOME": str(self.directory), "LANG": "C.UTF-8",
                **(extra or {})}

    @staticmethod
    def _checked(argv, returncode, stdout, stderr, status):
        result = subprocess.CompletedProcess(argv, returncode, stdout.decode(), stderr.decode())
        assert not SANITIZER_REPORT.search(result.stderr), result.stderr
        assert status in (None, returncode), f"{argv} exited {returncode}:\n{result.stderr}"
        return result

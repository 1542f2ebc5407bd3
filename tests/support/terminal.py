"""Runs a program on a pseudo-terminal, as its controlling one."""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import termios

from support.runner import SANITIZER_REPORT

TIMEOUT = 30


class Terminal:
    def __init__(self, argv, directory, env, columns=120):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (50, columns))
        self.process = subprocess.Popen(
            argv, cwd=directory, stdin=slave, stdout=slave, stderr=slave, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            env={"PATH": os.environ["PATH"], "HOME": str(directory), "LANG": "C.UTF-8",
                 "TERM": "xterm", **env})
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.master)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read_until(self, text):
        """What appears up to a text, or with None until the terminal is closed."""
        seen = b""
        with contextlib.suppress(OSError):
            while text is None or text.encode() not in seen:
                assert select.select([self.master], [], [], TIMEOUT)[0], seen
                seen += os.read(self.master, 1 << 16)
        assert text is None or text.encode() in seen, seen
        return seen.decode().replace("\r\n", "\n")

    def finish(self, status=0):
        text = self.read_until(None)
        assert self.process.wait(TIMEOUT) == status and not SANITIZER_REPORT.search(text), text
        return text

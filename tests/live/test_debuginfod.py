"""Reports fetch debug information from a debuginfod server, and recording never asks one."""

import ctypes.util
import http.server
import re
import subprocess
import threading

import pytest

from support.programs import PROGRAMS, build


@pytest.mark.skipif(not ctypes.util.find_library("debuginfod"), reason="libdebuginfod is missing")
def test_only_the_report_asks(memprof, tmp_path, plain_build):
    binary, asked = build(PROGRAMS / "heap_user.c", tmp_path), []
    whole = binary.read_bytes()
    notes = subprocess.check_output(["readelf", "-n", binary], text=True)
    wanted = "/buildid/%s/debuginfo" % re.search(r"Build ID: (\w+)", notes)[1]
    subprocess.run(["strip", binary], check=True)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.path == wanted else 404)
            self.end_headers()
            self.wfile.write(whole if self.path == wanted else b"")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"}
        memprof("record", "-g", "--", binary, "block", env=env)
        assert not asked
        assert "one_block" not in memprof("report", "--sort", "symbol").stdout
        assert "one_block" in memprof("report", "--sort", "symbol", env=env).stdout
        server.shutdown()

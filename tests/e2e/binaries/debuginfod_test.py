"""Against elfutils' server. Bazel gives this test a network with nothing but loopback."""

import os
import socket
import subprocess
from pathlib import Path

from tools import etmprof, fails, run


def test_code_and_debug_info_come_from_the_server(trace_loop, monkeypatch):
    recording, _ = trace_loop("-g")
    Path("served").mkdir()
    run("llvm-objcopy-22", "--only-keep-debug", "loop", "served/loop.debug")
    run("llvm-strip-22", "loop", "-o", "served/loop")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    for proxy in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(proxy)

    command = [
        "debuginfod",
        "-vvv",
        "-p",
        str(port),
        "-d",
        ":memory:",
        "-t0",
        "-g0",
        "-F",
        "served",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        try:
            found = (line for line in server.stdout if b"recorded buildid" in line)
            assert next(found) and next(found)
            monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{port}")
            result = etmprof("profile", recording, "--format", "llvm-text", "-o", "-")
            assert "_Z4Stepi:" in result.stdout and "Asking the debuginfod" in result.stderr
            assert "asked debuginfod" in fails("profile", recording, "--binary", "libc.so")
        finally:
            server.kill()

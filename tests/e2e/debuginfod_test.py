"""Against elfutils' server. Bazel gives this test a network with nothing but loopback."""

import os
import socket
import subprocess
import time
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
    with open("log", "w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            for _ in range(300):
                if Path("log").read_text().count("recorded buildid") == 2:
                    break
                time.sleep(0.1)
            monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{port}")
            text = etmprof("profile", recording, "--format", "llvm-text", "-o", "-").stdout
            assert "_Z4Stepi:" in text
            assert "asked debuginfod" in fails("profile", recording, "--binary", "libc.so")
        finally:
            server.kill()

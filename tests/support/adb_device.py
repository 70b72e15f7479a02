#!/usr/bin/python3
"""Runs the real adb client against a model of its server and of a device, which is this machine
with Android's shell and tools: mksh and toybox.

The requests follow handle_host_request() in adb's adb.cpp, and the shell follows
Subprocess::ForkAndExec() and PassDataStreams() in daemon/shell_service.cpp.
"""

import select
import signal
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

STDIN, STDOUT, STDERR, EXIT, CLOSE_STDIN = range(5)
ANSWERS = {"host:version": b"0029", "host:features": b"shell_v2"}


def device_path(programs: Path) -> str:
    """The test's stand-ins, and then toybox under each of its names."""
    tools = programs / "toybox.d"
    if not tools.exists():
        tools.mkdir()
        for name in subprocess.check_output(["toybox"], text=True).split():
            (tools / name).symlink_to("/usr/bin/toybox")
        (tools / "sh").unlink(missing_ok=True)
        (tools / "sh").symlink_to("/bin/mksh")
    return f"{programs}:{tools}"


def receive(client: socket.socket, size: int) -> bytes:
    return client.recv(size, socket.MSG_WAITALL) if size else b""


def reset_signals() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def run_shell(client: socket.socket, command: str, path: str) -> None:
    """One socket is both its input and its output, and it ends only when nothing holds that."""
    (ours, theirs), (errors, their_errors) = socket.socketpair(), socket.socketpair()
    with theirs, their_errors:
        shell = subprocess.Popen(
            ["/bin/mksh", "-c", command],
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=their_errors.fileno(),
            env={"PATH": path},
            start_new_session=True,
            preexec_fn=reset_signals,
        )
    outputs = {ours: STDOUT, errors: STDERR}
    while ours in outputs:
        for ready in select.select([*outputs, client], [], [])[0]:
            if ready is client:
                kind, size = struct.unpack("<BI", receive(client, 5))
                data = receive(client, size)
                ours.shutdown(socket.SHUT_WR) if kind == CLOSE_STDIN else ours.sendall(data)
            elif data := ready.recv(4096):
                client.sendall(struct.pack("<BI", outputs[ready], len(data)) + data)
            else:
                del outputs[ready]
    client.sendall(struct.pack("<BIB", EXIT, 1, shell.wait() % 256))


def serve(client: socket.socket, path: str) -> None:
    with client:
        while size := receive(client, 4):
            request = receive(client, int(size, 16)).decode()
            client.sendall(b"OKAY")
            if request.startswith("shell,v2"):
                return run_shell(client, request.split("raw:", 1)[1], path)
            if request not in ANSWERS:
                client.sendall(struct.pack("<Q", 1))  # The number of the one device.
                continue
            return client.sendall(b"%04x%s" % (len(ANSWERS[request]), ANSWERS[request]))


def main() -> int:
    path = device_path(Path(sys.argv[0]).parent)
    server = socket.create_server(("127.0.0.1", 0))

    def accept() -> None:
        while True:
            threading.Thread(target=serve, args=(server.accept()[0], path), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    address = f"tcp:127.0.0.1:{server.getsockname()[1]}"
    return subprocess.call(["/usr/bin/adb", "-L", address, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())

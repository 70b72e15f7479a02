"""Boots a kernel under QEMU, runs the workload, and keeps what happened in the run's folder."""

import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from elf_image import PAGE, write_core
from kernel_build import Kernel
from kernel_run import Run

# QEMU's names, and the trace's numbers.
EXCEPTION_TYPES = {
    "SVC": 2,
    "Undefined Instruction": 3,
    "Breakpoint": 6,
    "Prefetch Abort": 11,
    "Data Abort": 12,
    "IRQ": 14,
}
POLL_SECONDS, MOST_POLLS = 0.25, 2400


class Machine(NamedTuple):
    cpu: str = "max,pauth-impdef=on,sve=off"
    protocol: str = "ete"  # Or etm4.
    arguments: str = ""  # For the kernel and guest_init.c.


def make_initramfs(kernel: Kernel, scratch: Path) -> Path:
    root, archive = scratch / "root", scratch / "initramfs"
    root.mkdir()
    compiler = "aarch64-linux-gnu-gcc -O2 -Wall -Wextra -Werror -static -s".split()
    source = Path(__file__).with_name("guest_init.c")
    subprocess.run([*compiler, str(source), "-o", str(root / "init")], check=True)
    for module in kernel.symdir.glob("*.ko"):
        subprocess.run(["llvm-objcopy-22", "--strip-debug", module, root / module.name], check=True)
    names = "".join(f"{path.name}\n" for path in root.iterdir()).encode()
    cpio = ["cpio", "--quiet", "-o", "-H", "newc"]
    archive.write_bytes(subprocess.check_output(cpio, input=names, cwd=root))
    return archive


def qemu_command(kernel: Kernel, machine: Machine, tools: Path, scratch: Path) -> list[str]:
    modules = ",".join(kernel.variant.modules)
    options = {
        "-M": "virt,gic-version=3",
        "-cpu": machine.cpu,
        "-m": 256,
        "-nic": "none",
        "-display": "none",
        "-monitor": "stdio",
        "-serial": f"file:{scratch / 'console'}",
        "-kernel": kernel.image,
        "-initrd": make_initramfs(kernel, scratch),
        "-append": f"console=ttyAMA0 panic=-1 modules={modules} {machine.arguments}",
        "-plugin": f"{tools / 'capture.so'},out={scratch / 'flow'}",
        "-d": "int,plugin",
        "-D": scratch / "log",
    }
    return ["qemu-system-aarch64", "-no-reboot", *(str(w) for o in options.items() for w in o)]


def await_console(qemu: subprocess.Popen[str], console: Path) -> str:
    for _ in range(MOST_POLLS):
        time.sleep(POLL_SECONDS)
        text = console.read_text(errors="replace")
        if "@@ done" in text:
            return text
        if qemu.poll() is not None:
            break
    raise RuntimeError(f"the guest did not finish. Its console ends:\n{text[-3000:]}")


def keep_console(run: Run, console: str) -> None:
    boot_log, *lists = console.split("@@ ")
    parts = dict(part.split("\n", 1) for part in lists)
    run.kcore_dir.mkdir(parents=True)
    (run.folder / "boot.log").write_text(boot_log)
    (run.folder / "sections").write_text(parts["sections"])
    for name in "kallsyms", "modules":
        (run.kcore_dir / name).write_text(parts[name])


def kcore_pages(run: Run) -> list[range]:
    """What `perf record --kcore` copies: the kernel's text, and one range for all modules."""
    last = max(symbol.address for symbol in run.kallsyms if symbol.module and symbol.is_code)
    return [
        range(run.symbols["_stext"] & -PAGE, run.symbols["_etext"], PAGE),
        range(run.modules[0].base & -PAGE, last + PAGE, PAGE),
    ]


def keep_memory_and_quit(run: Run, qemu: subprocess.Popen[str], scratch: Path) -> None:
    # Page by page, because there are holes between modules. /proc/kcore reads those as zeros.
    ranges = kcore_pages(run)
    saves = (f'memsave {at:#x} {PAGE} "{scratch}/{at:x}"\n' for pages in ranges for at in pages)
    qemu.communicate(f"stop\n{''.join(saves)}quit\n")

    def page(address: int) -> bytes:
        return (scratch / f"{address:x}").read_bytes().ljust(PAGE, b"\0")

    write_core(run.kcore_dir / "kcore", {pages[0]: b"".join(map(page, pages)) for pages in ranges})


def exceptions_in(log: str) -> Iterator[str]:
    for entry in log.split("window\n")[1].split("Taking exception ")[1:]:
        if "handled as PSCI" in entry:  # QEMU answers these itself, in place of firmware.
            continue
        ((name, returns_to, vector),) = re.findall(
            r"^\d+ \[(.*?)\].*?ELR 0x(\w+).*? PC 0x(\w+)", entry, re.S
        )
        yield f"{EXCEPTION_TYPES[name]:x} {vector} {returns_to}\n"


def boot(run: Run, machine: Machine, tools: Path) -> None:
    """`tools` is the folder of capture.so and encode. The run's folder must be new."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "console").touch()
        with subprocess.Popen(
            qemu_command(run.kernel, machine, tools, scratch),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            text=True,
        ) as qemu:
            try:
                keep_console(run, await_console(qemu, scratch / "console"))
                keep_memory_and_quit(run, qemu, scratch)
            finally:
                qemu.kill()
        log = (scratch / "log").read_text()
        (run.folder / "exceptions").write_text("".join(exceptions_in(log)))
        encode = [tools / "encode", machine.protocol, scratch / "flow", run.folder]
        subprocess.run([str(word) for word in encode], check=True)

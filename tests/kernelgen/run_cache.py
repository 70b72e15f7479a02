"""Makes each kernel's runs once, and finds them again.

In the cache, VARIANT is a link to that variant's newest kernel, and VARIANT/runs/NAME is a run.
"""

import shutil
import sys
from pathlib import Path

import kernel_run
import perf_recording
from kernel_build import VARIANTS, Kernel, build, digest, output_of
from kernel_run import Run
from qemu_boot import Machine, boot
from run_layout import Layout
from simpleperf_branch_list import write_branch_list

MACHINES = {
    "v9": Machine(),  # LSE atomics and pointer authentication.
    "a76": Machine("cortex-a76", "etm4"),  # KPTI, and PAC patched into a shadow call stack.
    "a53": Machine("cortex-a53", "etm4", "kpti=0"),  # Few alternatives, and erratum 843419.
    "ftrace": Machine(arguments="functions=1"),
    "toggle": Machine(arguments="toggle=1"),
    "long": Machine(arguments="rounds=200"),
    "small": Machine(protocol="etm4", arguments="rounds=1"),
}
RUNS = {"6.12": list(MACHINES), "6.1": ["v9", "a53", "ftrace"], "6.12-gcc": ["v9", "a53"]}
MOST_BOOTS = 10

TESTS = Path(__file__).resolve().parent.parent
# Whatever decides a run's bytes.
SOURCES = [
    "support/perfdata.py",
    "tracegen/formatter.*",
    "tracegen/packet_writer.*",
    "kernelgen/*.[ch]",
    "kernelgen/*.cc",
    "kernelgen/elf_image.py",
    "kernelgen/kernel_run.py",
    "kernelgen/perf_recording.py",
    "kernelgen/qemu_boot.py",
    "kernelgen/run_cache.py",
    "kernelgen/run_layout.py",
    "kernelgen/simpleperf_branch_list.py",
]


def generator_key() -> str:
    sources = [path.read_bytes() for pattern in SOURCES for path in sorted(TESTS.glob(pattern))]
    return digest(sources, output_of("qemu-system-aarch64", "--version"))


def boot_as_configured(kernel: Kernel, folder: Path, machine: Machine, tools: Path) -> Layout:
    """Even with the whole region to choose from, KASLR may put modules in reach of the kernel."""
    needs_plt = kernel.variant.options()["CONFIG_RANDOMIZE_MODULE_REGION_FULL"] == "y"
    for _ in range(MOST_BOOTS):
        shutil.rmtree(folder, ignore_errors=True)
        run = Run(kernel, folder)
        boot(run, machine, tools)
        layout = Layout(run)
        if not needs_plt or layout.uses_plt():
            return layout
    raise RuntimeError(f"in {MOST_BOOTS} boots, the modules never called through their PLT")


def write_recordings(run: Run, protocol: str) -> None:
    for file, name in [
        (kernel_run.PERF, perf_recording.by_file),
        (kernel_run.PERF_BRACKETS, perf_recording.in_brackets),
        (kernel_run.PERF_COMPRESSED, perf_recording.by_compressed_file),
    ]:
        perf_recording.write_perf(run.folder / file, run, protocol, name)
    (run.folder / kernel_run.PERF_KCORE / "data").hardlink_to(run.folder / kernel_run.PERF)
    perf_recording.write_simpleperf(run.folder / kernel_run.SIMPLEPERF, run, protocol)
    for file, has_files, is_old in [
        (kernel_run.LIST_WITH_KO, True, False),
        (kernel_run.LIST_WITHOUT_KO, False, False),
        (kernel_run.OLD_LIST_WITH_KO, True, True),
        (kernel_run.OLD_LIST_WITHOUT_KO, False, True),
    ]:
        write_branch_list(run.folder / file, run, has_files, is_old)


def make_run(kernel: Kernel, name: str, tools: Path) -> Run:
    folder, key = kernel.folder / "runs" / name, generator_key()
    if not (folder / "key").exists() or (folder / "key").read_text() != key:
        print(f"Running Linux {kernel.variant.name}: {name}", file=sys.stderr)
        partial = folder.with_name(f"{name}.partial")
        layout = boot_as_configured(kernel, partial, MACHINES[name], tools)
        (partial / "calls").write_text("".join("%x %x %d\n" % call for call in layout.calls()))
        write_recordings(layout.run, MACHINES[name].protocol)
        (partial / "key").write_text(key)
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    return Run(kernel, folder)


def make_variant(name: str, cache: Path, tools: Path) -> None:
    kernel = build(VARIANTS[name], cache)
    (cache / name).unlink(missing_ok=True)
    (cache / name).symlink_to(kernel.folder.name)
    for run in RUNS[name]:
        make_run(kernel, run, tools)


def find_run(cache: Path, variant: str, name: str) -> Run | None:
    kernel = Kernel(VARIANTS[variant], cache / variant)
    folder = kernel.folder / "runs" / name
    return Run(kernel, folder) if folder.exists() else None

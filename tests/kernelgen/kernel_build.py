"""Builds Linux for arm64 from Debian's source packages, once for each way to build it."""

import dataclasses
import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

CONFIGS = Path(__file__).parent / "configs"
# What scripts/Makefile.autofdo gives from Linux 6.13 on. These kernels are older.
AUTOFDO_FLAGS = (
    "-fdebug-info-for-profiling -mllvm -enable-fs-discriminator=true"
    " -mllvm -improved-fs-discriminator=true"
)


@dataclasses.dataclass(frozen=True)
class Variant:
    name: str
    package: str
    compiler: str
    toolchain: str  # How make is told of the compiler.
    flags: str
    modules: tuple[str, ...]  # In an order in which they load.
    make_variables: tuple[str, ...] = ()
    inputs: tuple[Path, ...] = ()  # Files that the flags name.

    def options(self) -> dict[str, str]:
        """What is set over tinyconfig."""
        text = "".join((CONFIGS / f"{name}.config").read_text() for name in ("common", self.name))
        return options_in(text)


ZRAM = ("lz4_compress", "zsmalloc", "zram")
VARIANTS = {
    variant.name: variant
    for variant in [
        Variant("6.12", "linux-source-6.12", "clang-22", "LLVM=-22", AUTOFDO_FLAGS, ZRAM),
        Variant("6.1", "linux-source-6.1", "clang-22", "LLVM=-22", AUTOFDO_FLAGS, (*ZRAM, "lz4")),
        Variant(
            "6.12-gcc",
            "linux-source-6.12",
            "aarch64-linux-gnu-gcc",
            "CROSS_COMPILE=aarch64-linux-gnu-",
            "",
            ZRAM,
        ),
    ]
}


@dataclasses.dataclass(frozen=True)
class Kernel:
    """The folder of a built kernel."""

    variant: Variant
    folder: Path

    @property
    def tree(self) -> Path:
        return self.folder / "build"

    @property
    def image(self) -> Path:
        return self.tree / "arch/arm64/boot/Image"

    @property
    def symdir(self) -> Path:
        """vmlinux and the modules, and nothing else."""
        return self.folder / "symdir"


def options_in(config: str) -> dict[str, str]:
    return dict(re.findall(r"^(CONFIG_\w+)=(.*)$", config, re.M))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def source_version(variant: Variant) -> str:
    return output_of("dpkg-query", "-W", "-f", "${Version}", variant.package)


def unpack_source(variant: Variant, cache: Path) -> Path:
    source = cache / f"{variant.package}-{digest(source_version(variant))}"
    if not source.exists():
        partial = source.with_name(source.name + ".partial")
        partial.mkdir(parents=True, exist_ok=True)
        tarball = f"/usr/src/{variant.package}.tar.xz"
        subprocess.run(["tar", "-C", partial, "--strip-components=1", "-xf", tarball], check=True)
        partial.rename(source)
    return source


def make(kernel: Kernel, source: Path, *arguments: str) -> None:
    jobs = len(os.sched_getaffinity(0))
    command = ["make", "-s", f"-j{jobs}", "-C", str(source), f"O={kernel.tree}", "ARCH=arm64"]
    subprocess.run([*command, kernel.variant.toolchain, *arguments], check=True, stdout=sys.stderr)


def configure(kernel: Kernel, source: Path) -> None:
    make(kernel, source, "tinyconfig")
    config, wanted = kernel.tree / ".config", kernel.variant.options()
    lines = config.read_text().splitlines()
    lines = [line for line in lines if wanted.keys().isdisjoint(re.findall(r"CONFIG_\w+", line))]
    lines += [f"{name}={value}" for name, value in wanted.items()]
    config.write_text("\n".join(lines) + "\n")
    make(kernel, source, "olddefconfig")
    # Kconfig silently drops an option whose dependencies are not met.
    got = options_in(config.read_text())
    if dropped := [name for name, value in wanted.items() if got.get(name, "n") != value]:
        raise RuntimeError(f"Linux {kernel.variant.name} did not take {', '.join(dropped)}")


def build(variant: Variant, cache: Path, home: Path | None = None) -> Kernel:
    """Builds the kernel unless it is there already. It goes in `cache`, with its source, unless it
    has another `home`."""
    key = digest(
        source_version(variant),
        sorted(variant.options().items()),
        output_of(variant.compiler, "--version").splitlines()[0],
        variant.flags,
        [*variant.make_variables, *(path.read_bytes() for path in variant.inputs)],
    )
    kernel = Kernel(variant, (home or cache) / f"{variant.name}-{key}")
    if kernel.symdir.exists():
        return kernel
    print(f"Building Linux {variant.name} in {kernel.tree}", file=sys.stderr)
    source = unpack_source(variant, cache)
    configure(kernel, source)
    make(kernel, source, f"KCFLAGS={variant.flags}", *variant.make_variables, "Image", "modules")
    partial = kernel.folder / "symdir.partial"
    partial.mkdir(exist_ok=True)
    for binary in [kernel.tree / "vmlinux", *kernel.tree.rglob("*.ko")]:
        shutil.copy(binary, partial)
    partial.rename(kernel.symdir)
    return kernel

"""Lays etmprof out under a prefix, or packs it as a .deb and a relocatable tarball."""

import argparse
import gzip
import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

SOURCE = Path(__file__).absolute().parent.parent
TRIPLETS = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}
# Every system has its own, and the C library must match its loader.
SYSTEM_LIBRARY = re.compile(r"ld-linux|lib(c|m|gcc_s|stdc\+\+)\.so")
# The pages and all that they link to. These keep their places, so that the links hold.
DOCUMENTATION = [
    "CHANGELOG.md",
    "LICENSE",
    "README.md",
    "docs/*.md",
    "docs/*.png",
    "examples/*",
    "examples/*/*",
    "fleet/merge_fleet.py",
    "pipeline/etmprof.h",
    "proto/branch_list.proto",
]
REPEATABLE = {**os.environ, "SOURCE_DATE_EPOCH": "1"}


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True, env=REPEATABLE)


def version_of(host_program: Path) -> str:
    return output_of(host_program, "--version").split()[1]


def manual(host_program: Path) -> str:
    """The fixed part of the page, with each command's own help."""
    overview = output_of(host_program, "--help")
    sections = ""
    for command in re.findall(r"^  ([a-z]+)  ", overview, re.M):
        text = output_of(host_program, command, "--help-all").strip()
        text = re.sub(
            r"^(?=[.'])", r"\\&", text.replace("\\", r"\e").replace("-", r"\-"), flags=re.M
        )
        sections += f".SS {command}\n.nf\n{text}\n.fi\n"
    return (SOURCE / "packaging/etmprof.1").read_text().replace("@COMMANDS@\n", sections)


def install(program: Path, host_program: Path, prefix: Path) -> None:
    files = {
        "bin/etmprof": program.read_bytes(),
        "share/man/man1/etmprof.1.gz": gzip.compress(manual(host_program).encode(), mtime=0),
        "share/bash-completion/completions/etmprof": (
            SOURCE / "packaging/etmprof.bash"
        ).read_bytes(),
        "share/etmprof/branch_list.proto": (SOURCE / "proto/branch_list.proto").read_bytes(),
        "share/etmprof/merge_fleet.py": (SOURCE / "fleet/merge_fleet.py").read_bytes(),
        "share/doc/etmprof/copyright": (SOURCE / "packaging/copyright").read_bytes(),
    }
    files |= {
        f"share/doc/etmprof/{path.relative_to(SOURCE)}": path.read_bytes()
        for pattern in DOCUMENTATION
        for path in SOURCE.glob(pattern)
        if path.is_file() and path.suffix != ".lock"
    }
    version = version_of(host_program).encode()
    files |= {
        f"share/cmake/etmprof/{path.name}": path.read_bytes().replace(b"@VERSION@", version)
        for path in SOURCE.glob("cmake/*")
        if path.suffix in (".cmake", ".sh")
    }
    for package in ("libcli11-dev", "libjemalloc-dev", "nlohmann-json3-dev", "node-d3-hierarchy"):
        for licence in Path("/usr/share/doc", package).glob("copyright"):
            files[f"share/doc/etmprof/copyright.{package}"] = licence.read_bytes()
    for name, content in files.items():
        path = prefix / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # A program that is running cannot be written to.
        path.write_bytes(content)
        path.chmod(0o755 if name.startswith("bin/") or name.endswith(".sh") else 0o644)


def needed(elf: Path) -> list[str]:
    return re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("llvm-readelf-22", "-d", elf))


def package_of(library: str) -> str:
    """Names and versions of packages are the same on every architecture."""
    host = TRIPLETS[output_of("dpkg", "--print-architecture").strip()]
    return output_of("dpkg-query", "-S", f"*/lib/{host}/{library}").split(": ")[0]


def dependency(package: str) -> str:
    name, version = output_of("dpkg-query", "-Wf", "${Package} ${Version}", package).split()
    return f"{name} (>= {version.rsplit('-', 1)[0]})"


def write_deb(stage: Path, version: str, architecture: str, deb: Path) -> None:
    libraries = [name for name in needed(stage / "usr/bin/etmprof") if "ld-linux" not in name]
    size = sum(path.stat().st_size for path in stage.rglob("*") if path.is_file())
    fields = {
        "Package": "etmprof",
        "Version": version,
        "Architecture": architecture,
        "Maintainer": "The etmprof project",
        "Section": "devel",
        "Priority": "optional",
        "Installed-Size": size // 1024,
        "Depends": ", ".join(sorted({dependency(package_of(name)) for name in libraries})),
        "Recommends": "qemu-user",
        "Suggests": "adb, libdebuginfod1, linux-perf, openssh-client",
        "Description": "turns Arm CoreSight trace into profiles for compilers and linkers",
    }
    (stage / "DEBIAN").mkdir()
    (stage / "DEBIAN/control").write_text("".join(f"{k}: {v}\n" for k, v in fields.items()))
    output_of("dpkg-deb", "--root-owner-group", "-Zzstd", "--build", stage, deb)


def bundle(elf: Path, sysroot: Path, triplet: str, prefix: Path) -> None:
    """Copies the libraries that the file needs to where the program looks first."""
    for name in needed(elf):
        copy = prefix / "lib/etmprof" / name
        if SYSTEM_LIBRARY.match(name) or copy.exists():
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        places = [sysroot / folder / triplet / name for folder in ("usr/lib", "lib")]
        shutil.copyfile(next(filter(Path.exists, places)), copy)
        # Minimal systems leave licences out.
        for licence in sysroot.glob(f"usr/share/doc/{package_of(name).split(':')[0]}/copyright"):
            shutil.copyfile(licence, prefix / f"share/doc/etmprof/copyright.{name}")
        bundle(copy, sysroot, triplet, prefix)


def pack(program: Path, host_program: Path, architecture: str, sysroot: Path, out: Path) -> None:
    version = version_of(host_program)
    name = f"etmprof-{version}-linux-{architecture}"
    deb, tarball = out / f"etmprof_{version}_{architecture}.deb", out / f"{name}.tar.gz"
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as work:
        stripped = Path(work, "etmprof")
        output_of("llvm-strip-22", program, "-o", stripped)
        for prefix in ("deb/usr", name):
            install(stripped, host_program, Path(work, prefix))
        write_deb(Path(work, "deb"), version, architecture, deb)
        bundle(stripped, sysroot, TRIPLETS[architecture], Path(work, name))
        same_bytes = ["--sort=name", "--mtime=@1", "--owner=0", "--group=0"]
        output_of("tar", "-czf", tarball, *same_bytes, "-C", work, name)
    print(deb, tarball, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="built for this machine")
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--prefix", type=Path, help="install here")
    where.add_argument("--out", type=Path, help="leave the packages here")
    parser.add_argument("--arm64", type=Path, nargs=2, metavar=("PROGRAM", "SYSROOT"))
    options = parser.parse_args()
    os.umask(0o022)
    if options.prefix:
        try:
            install(options.program, options.program, options.prefix)
        except OSError as error:
            parser.exit(1, f"error: {error}. Choose a --prefix that you can write to.\n")
        print(f"Installed {options.prefix / 'bin/etmprof'}")
    elif options.arm64:
        pack(options.arm64[0], options.program, "arm64", options.arm64[1], options.out)
    else:
        host = output_of("dpkg", "--print-architecture").strip()
        pack(options.program, options.program, host, Path("/"), options.out)


if __name__ == "__main__":
    main()

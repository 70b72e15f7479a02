"""The real programs that gain.py builds, and what each is given to do."""

from typing import NamedTuple


class Program(NamedTuple):
    """In its words, {src} is the package's source and {workloads} is bench/workloads."""

    package: str  # Debian's source package.
    sources: str  # Patterns of files.
    flags: str
    training: str  # Arguments. A number of rounds follows them.
    measured: str
    counted_rounds: int  # Some tens of millions of instructions.
    timed_rounds: int  # About a tenth of a second.
    prepare: str = ""  # A shell command that generates sources, in {generated}.

    @property
    def is_cpp(self) -> bool:
        return ".cc" in self.sources


PROGRAMS = {
    "lua": Program(
        "lua5.4",
        "{src}/src/l[!u]*.c {src}/src/lua.c {src}/src/lundump.c {src}/src/lutf8lib.c",
        # Its hashes and its sort are otherwise seeded by the clock.
        "-DLUA_USE_POSIX -Dluai_makeseed(L)=0 -Dl_randomizePivot()=0",
        "{workloads}/lua.lua 11",
        "{workloads}/lua.lua 21",
        6,
        80,
    ),
    "sqlite": Program(
        "sqlite3",
        "{generated}/sqlite3.c {workloads}/sqlite.c",
        "-I{generated} -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION",
        "11",
        "21",
        4,
        25,
        prepare="{src}/configure --disable-tcl && make sqlite3.c",
    ),
    "pugixml": Program(
        "pugixml",
        "{src}/src/pugixml.cpp {workloads}/pugixml.cc",
        "-I{src}/src",
        "11",
        "21",
        10,
        150,
    ),
    "bzip2": Program(
        "bzip2",
        "{src}/blocksort.c {src}/bzlib.c {src}/*compress.c {src}/*table.c {src}/huffman.c "
        "{workloads}/bzip2.c",
        "-I{src}",
        "{src}/manual.xml",
        "{src}/bzip2.c",
        1,
        15,
    ),
    "harfbuzz": Program(
        "harfbuzz",
        "{src}/src/harfbuzz.cc {workloads}/harfbuzz.cc",
        "-I{src}/src -fno-exceptions -fno-rtti -DHB_NO_MT -DHB_MINI -DHB_NO_CFF -DHB_NO_COLOR",
        "{src}/perf 0 40",
        "{src}/perf 300 40",
        1,
        15,
    ),
    # The one whose hot code is far larger than the cache. Nothing is tuned on it.
    "cpython": Program(
        "python3.11",
        "{generated}/units/*.c {workloads}/cpython.c",
        "-I{generated} -I{generated}/Python -I{src} -I{src}/Include -I{src}/Include/internal "
        "-std=c11 -fwrapv -DNDEBUG "
        '-DPy_BUILD_CORE_BUILTIN -DPy_BUILD_CORE -DPREFIX="" -DEXEC_PREFIX="" -DVPATH="" '
        '-DVERSION="3.11" -DPLATLIBDIR="lib" -DSOABI=""',
        "{src}/Lib {workloads}/cpython.py {src}/Lib/shlex.py",
        "{src}/Lib {workloads}/cpython.py {src}/Lib/netrc.py",
        3,
        3,
        prepare="{workloads}/cpython.sh {src}",
    ),
}
USUAL_PROGRAMS = list(PROGRAMS)
PROGRAMS["lua-narrow"] = PROGRAMS["lua"]._replace(training="{workloads}/lua_narrow.lua")

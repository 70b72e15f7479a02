"""`record --qemu`, with Debian's QEMU and conda-forge's. Neither oracle here uses its plugin."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from consumers import PROGRAM, RESULT, taken_branches
from tools import CLANG, ETMPROF, GCC, autofdo, build, etmprof, from_conda_forge, run, stats

HEADERS = "dlfcn.h fcntl.h pthread.h setjmp.h signal.h spawn.h stdio.h stdlib.h string.h unistd.h"
PRELUDE = "".join(
    f"#include <{h}>\n" for h in [*HEADERS.split(), "sys/mman.h", "sys/wait.h", "sys/time.h"]
)
PRELUDE += (
    'volatile int sink;\nextern "C" [[gnu::noipa]] void Work(int x) { if (x % 3) sink = x; }\n'
)


@pytest.fixture(params=["7.2", "10.2"])
def qemu(request, monkeypatch):
    """Gives the command that runs one instruction at a time."""
    if request.param == "7.2":
        return ["qemu-aarch64", "-singlestep"]
    program = from_conda_forge("ETMPROF_QEMU", "bin/qemu-execve-aarch64")
    Path("bin").mkdir()
    Path("bin/qemu-aarch64").symlink_to(program)
    monkeypatch.setenv("PATH", f"{Path.cwd()}/bin:{os.environ['PATH']}")
    return [program, "-one-insn-per-tb"]


def compile(source, *flags, name="app"):
    return build(
        name, PRELUDE + source, *GCC, "-O1", "-g", "-w", "-pthread", "-Wl,--as-needed", *flags
    )


def record(*command, flags=(), **options):
    return etmprof("record", "--qemu", *flags, "-o", "list", "--", "./app", *command, **options)


def calls(*flags):
    report = json.loads(etmprof("report", "list", "--json", *flags).stdout)
    assert not {"misfit", "ambiguous", "unmapped", "bad_packet"} & set(stats("list")["lost"])
    found = Counter()
    for function in report["functions"]:
        found[function["name"]] += function["calls"]
    return found


def test_every_instruction_counts_as_often_as_qemus_own_log_has_it(qemu):
    build("app", PROGRAM, *GCC, "-O2", "-static")
    assert record().stdout == RESULT
    (ours,) = autofdo("list").values()
    log = ["-cpu", "max,pauth-impdef=on", "-d", "exec,nochain", "-D", "log"]
    run(*qemu, *log, "./app")
    addresses = re.findall(r"(?m)^Trace.*?\[\w+/(\w+)/", Path("log").read_text())
    logged = Counter(int(address, 16) - 0x400000 for address in addresses)
    assert ours.instructions == {offset: n for offset, n in logged.items() if 0 <= offset < 1 << 24}


def test_threads_that_spin_agree_with_gcovs_counters(qemu):
    source = """
    struct alignas(16) Pair { long a, b; } pair;
    [[gnu::noipa]] void Retry() {}
    int main() {
    #pragma omp parallel for num_threads(4) schedule(dynamic, 100)
      for (int i = 0; i < 300000; ++i) {
        Work(i);
        for (int old = sink; !__sync_bool_compare_and_swap(&sink, old, old + 1); old = sink)
          Retry();
      }
    }"""
    compile(source, "-fopenmp", "--coverage", "-fprofile-update=atomic")
    record(flags=["--stacks"])
    counters = json.loads(run("aarch64-linux-gnu-gcov", "-jt", *Path().glob("*.gcda")).stdout)
    expected = {
        f["demangled_name"]: f["execution_count"] for f in counters["files"][0]["functions"]
    }
    found = calls()
    assert expected["Work"] == 300000
    assert {name: found[name] for name in ("Work", "Retry()")} == {
        name: expected[name] for name in ("Work", "Retry()")
    }
    folded = etmprof("profile", "list", "--format=folded", "-o-").stdout
    in_work = [line for line in folded.splitlines() if ";Work" in line]
    assert in_work and not [line for line in in_work if "[unknown]" in line]


def test_signals_change_no_count(qemu):
    source = """
    volatile int ticks;
    sigjmp_buf back;
    extern "C" [[gnu::noipa]] void Tick(int) { ticks = ticks + 1; }
    extern "C" [[gnu::noipa]] void Leave(int) { siglongjmp(back, 1); }
    extern "C" [[gnu::noipa]] void Called(int) { sink = 0; }
    void (*volatile work)(int) = Work, (*volatile called)(int) = Called;
    int main() {
      signal(SIGPROF, Tick), signal(SIGSEGV, Leave), signal(SIGUSR1, Called);
      itimerval often{{0, 100}, {0, 100}}, never{};
      setitimer(ITIMER_PROF, &often, nullptr);
      int turns = 0;
      while (ticks < 40) work(turns++);
      setitimer(ITIMER_PROF, &never, nullptr);
      for (volatile int i = 0; i < 30; i = i + 1) if (!sigsetjmp(back, 1)) *(volatile int*)8 = 1;
      for (int i = 0; i < 50; ++i) called(i);
      raise(SIGUSR1);
      printf("%d %d", turns, ticks);
    }"""
    compile(source)
    turns, ticks = map(int, record().stdout.split())
    (own,) = autofdo("list", "--binary=/app$").values()
    symbols = run("llvm-nm-22", "app").stdout
    entries = {
        name: own.instructions[int(at, 16)] for at, name in re.findall(r"(\w+) T (\w+)", symbols)
    }
    assert [entries[name] for name in ("Work", "Tick", "Leave", "Called")] == [turns, ticks, 30, 51]
    assert calls()["Work"] == turns


def test_libraries_that_take_each_others_place(qemu):
    for name in "AB":
        source = f'extern "C" void In{name}() {{ {"sink = 1;" * (name == "A")} }}'
        compile(source, "-shared", "-fPIC", "-Wl,--build-id=none", name=f"lib{name}.so")
    compile(
        """
    void Use(const char* file, const char* name, int times) {
      void* library = dlopen(file, RTLD_NOW);
      while (times--) ((void (*)())dlsym(library, name))();
      dlclose(library);
    }
    int main() {
      for (int i = 0; i < 5; ++i) Use("./libA.so", "InA", 3), Use("./libB.so", "InB", 7);
    }"""
    )
    record()
    functions = json.loads(etmprof("report", "list", "--symdir=.", "--json").stdout)["functions"]
    assert {f["name"]: f["calls"] for f in functions if f["name"][:2] == "In"} == {
        "InA": 15,
        "InB": 35,
    }


def test_fork_and_exec(qemu):
    compile(
        'extern "C" [[gnu::noipa]] void Other() {}\n'
        'int main(int, char** w) { Other(); printf("%s %s %s;", w[0], w[1], getenv("X")); }',
        "-static",
        name="other",
    )
    compile(
        """
    int main() {
      char *words[] = {"zero", "-one", nullptr}, *environment[] = {"X=a,b", nullptr};
      for (int i = 0; i < 3; ++i) if (!fork()) { for (int j = 0; j < 10; ++j) Work(j); _exit(0); }
      pid_t child;
      posix_spawn(&child, "./other", nullptr, nullptr, words, environment);
      while (wait(nullptr) > 0) {}
      system("printf host,");
      execve("./absent", words, environment);
      Work(0);
      execve("./other", words, environment);
    }"""
    )
    assert record().stdout == "zero -one a,b;host,zero -one a,b;"
    assert (calls()["Work"], calls()["Other"]) == (31, 2)


@pytest.mark.parametrize(
    "ending, status",
    [
        ("return 3;", 3),
        ("*(volatile int*)8 = 1;", 139),
        ("abort();", 134),
        ("raise(SIGKILL);", 137),
    ],
)
def test_however_it_ends_what_ran_is_kept(qemu, ending, status):
    compile(
        """
    pthread_barrier_t done;
    void* Idle(void*) {
      for (int i = 0; i < 70; ++i) Work(i);
      pthread_barrier_wait(&done), pause();
    }
    int main() {
      pthread_t thread;
      pthread_barrier_init(&done, nullptr, 2);
      pthread_create(&thread, nullptr, Idle, nullptr);
      pthread_barrier_wait(&done);
      for (int i = 0; i < 500; ++i) Work(i);
      %s
    }"""
        % ending
    )
    assert f"ended with status {status}." in record().stderr
    assert calls()["Work"] == 570
    assert "--strict" in record(flags=["--strict"], status=1).stderr


def test_ctrl_c_keeps_what_ran(qemu):
    compile(
        'int main() { for (int i = 0; i < 9; ++i) Work(i); write(1, "!", 1); for (;;) pause(); }'
    )
    command = [ETMPROF, "record", "--qemu", "-o", "list", "--", "./app"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A job may ignore it.
    ) as process:
        process.stdout.read(1)
        os.killpg(process.pid, signal.SIGINT)
    assert process.returncode == 0 and calls()["Work"] == 9


def test_a_program_that_ignores_interrupts_is_stopped():
    compile("int main() { signal(SIGINT, SIG_IGN); Work(1); for (;;) pause(); }")
    record(flags=["--strict", "--duration=2"])
    assert calls()["Work"] == 1


def test_a_child_that_outlives_the_program_is_reported_and_unharmed(qemu):
    compile(
        """
    int main(int count, char** words) {
      if (count > 1) return puts("went on") < 0;
      int started[2];
      pipe(started);
      if (fork()) return read(started[0], words, 1) != 1;
      write(started[1], "!", 1);
      while (access("list", F_OK)) sched_yield();
      execl("./app", "app", "again", nullptr);
    }"""
    )
    result = record()
    assert "ended before 1 of its children" in result.stderr and result.stdout == "went on\n"


def test_a_block_that_a_fault_handler_leaves_is_lost_and_not_counted(qemu):
    compile(
        """
    void Skip(int, siginfo_t*, void* saved) {
      auto& registers = static_cast<ucontext_t*>(saved)->uc_mcontext;
      registers.pc = registers.regs[30];
    }
    extern "C" [[gnu::noipa]] void Fault(volatile int* place) { *place = 1, sink = 2; }
    int main() {
      struct sigaction action {};
      action.sa_sigaction = Skip, action.sa_flags = SA_SIGINFO;
      sigaction(SIGSEGV, &action, nullptr);
      for (int i = 0; i < 100; ++i) Fault((int*)8), Work(i);
    }"""
    )
    record()
    (own,) = autofdo("list", "--binary=/app$").values()
    start, size = re.search(r"(\w+) (\w+) T Fault", run("llvm-nm-22", "-S", "app").stdout).groups()
    assert not own.instructions.get(int(start, 16) + int(size, 16) - 4)
    assert calls()["Work"] == 100


def test_a_library_that_is_replaced_under_its_name_is_another(qemu):
    for name in "AB":
        compile(f'extern "C" void In{name}() {{ sink = 1; }}', "-shared", "-fPIC", name=name)
        Path("kept").mkdir(exist_ok=True)
        shutil.copy(name, "kept")
    compile(
        """
    void Use(const char* file, const char* name, int times) {
      rename(file, "plugin.so");
      void* library = dlopen("./plugin.so", RTLD_NOW);
      while (times--) ((void (*)())dlsym(library, name))();
      dlclose(library);
    }
    int main() { Use("A", "InA", 100), Use("B", "InB", 7); }"""
    )
    record(flags=["--symdir=kept"])
    assert (calls("--symdir=kept")["InA"], calls("--symdir=kept")["InB"]) == (100, 7)


def test_a_failed_start_leaves_the_earlier_recording():
    compile("int main() {}")
    record(flags=["--keep-raw=raw"])
    earlier = Path("raw").read_bytes()
    record(flags=["--keep-raw=raw"], env=os.environ | {"QEMU_CPU": "none"}, status=1)
    assert Path("raw").read_bytes() == earlier


def test_the_streams_the_environment_and_the_folder_are_the_programs_own(qemu):
    compile(
        """
    int main(int, char** words) {
      for (char** setting = environ; *setting; ++setting) puts(*setting);
      fprintf(stderr, "%s|%s|%c|%d|%s\\n", words[0], words[1], getchar(), dup(0),
              getcwd(nullptr, 0));
    }"""
    )
    environment = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": "/my libs", "A": "b c"}
    result = record("-o x", input="z", env=environment)
    assert dict(line.split("=", 1) for line in result.stdout.splitlines()) == environment
    assert result.stderr.startswith(f"./app|-o x|z|3|{Path.cwd()}\n")


def test_generated_code_is_lost(qemu):
    compile(
        """
    int main() {
      auto code = (unsigned*)mmap(nullptr, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      *code = 0xd65f03c0;  // ret
      __builtin___clear_cache(code, code + 1);
      for (int i = 0; i < 25; ++i) ((void (*)())code)(), Work(i);
    }"""
    )
    record()
    assert stats("list")["lost"]["no_file"] == 25 and calls()["Work"] == 25


def test_from_source_to_a_faster_program(qemu, monkeypatch):
    compiler = [*CLANG, "-O2"]

    def flags(*profile):
        return etmprof("flags", *profile, "--compiler", " ".join(compiler)).stdout.split()

    build("app", PROGRAM, *compiler, *flags())
    assert "emulation" in record(flags=["--stacks", "--keep-raw", "raw"]).stderr
    etmprof("profile", "list", "-o", "app.afdo")
    build("fast", PROGRAM, *compiler, *flags("app.afdo"))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")  # The generator needs Debian's QEMU.
    assert taken_branches("fast") < 0.8 * taken_branches("app")

    assert autofdo("raw") == autofdo("list") and Path("raw").stat().st_mode & 0o077 == 0
    assert "emulation" in etmprof("report", "list").stdout and stats("raw")["is_emulated"]
    assert "On the new side: Counts are from emulation" in etmprof("diff", "raw", "list").stdout
    assert stats("list")["instructions_with_whole_stacks"] > 0.99 * stats("list")["instructions"]
    order = etmprof("profile", "raw", "--for=app", "--format=startup-order", "-o-").stdout.split()
    assert order.index("main") < order.index("_Z5Checki") < order.index("_Z3SumPKii")


def test_errors_say_what_to_do():
    def error(*words, **options):
        result = etmprof("record", "--qemu", "-o", "list", *words, status=1, **options)
        assert not Path("list").exists()
        return result.stderr

    compile("int main() {}")
    assert "Install Debian's qemu-user" in error("./app", env={"PATH": "/nonexistent"})
    assert "another CPU" in error("/bin/true")
    assert "Write ./app" in error("app", env={"PATH": "/usr/bin"})
    assert "is not in /tmp" in error("--sysroot=/tmp", "./app")
    assert "is the program" in error("--keep-raw=app", "./app")
    assert "before the program ran" in error("./app", env=os.environ | {"QEMU_CPU": "none"})
    etmprof("record", "--qemu", "--kernel", "-o", "list", "./app", status=2)
    Path("laptop/sys").mkdir(parents=True)
    assert "record --qemu" in etmprof("doctor", "--root=laptop", status=1).stdout

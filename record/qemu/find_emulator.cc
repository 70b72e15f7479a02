#include "record/qemu/find_emulator.h"

#include <llvm/Support/Program.h>
#include <unistd.h>

#include <filesystem>

#include "binary/symdir_index.h"
#include "io/error.h"

namespace etmprof {

namespace {

namespace fs = std::filesystem;

std::optional<std::string> OnPath(const std::string& name) {
  const auto found = llvm::sys::findProgramByName(name);
  return found && access(found->c_str(), X_OK) == 0 ? std::optional(*found) : std::nullopt;
}

std::string FindQemu() {
  for (const char* name : {"qemu-aarch64", "qemu-execve-aarch64"}) {
    const auto qemu = OnPath(name);
    if (!qemu) continue;
    Process help({*qemu, "-h"}, {.pipes_input = true, .pipes_output = true, .pipes_errors = true});
    if (help.ReadOutput().find("-plugin") != std::string::npos) return fs::absolute(*qemu);
    throw Error(
        "{} was built without plugins, as static builds are. Install Debian's qemu-user, or "
        "conda-forge's qemu-execve-aarch64, and put it first on PATH",
        *qemu);
  }
  throw Error(
      "qemu-aarch64 is not on PATH. Install Debian's qemu-user, or conda-forge's "
      "qemu-execve-aarch64");
}

bool HasLoader(const std::string& sysroot, const std::string& loader) {
  std::error_code error;
  return !sysroot.empty() && fs::exists(sysroot + "/" + loader, error);
}

// Empty if none has the loader.
std::string FindSysroot(const std::string& loader) {
  for (const char* usual : {"/", "/usr/aarch64-linux-gnu"}) {
    if (HasLoader(usual, loader)) return usual;
  }
  for (const char* vendor : {"", "none-", "unknown-", "conda-"}) {
    const auto compiler = OnPath(fmt::format("aarch64-{}linux-gnu-gcc", vendor));
    if (!compiler) continue;
    const std::string answer =
        Process({*compiler, "-print-sysroot"}, {.pipes_input = true, .pipes_output = true})
            .ReadOutput();
    if (const std::string sysroot = answer.substr(0, answer.find('\n')); HasLoader(sysroot, loader))
      return sysroot;
  }
  return "";
}

std::shared_ptr<const ElfFile> OpenProgram(const std::string& name,
                                           const std::optional<std::string>& path) {
  if (std::error_code error; !path && fs::exists(name, error))
    throw Error(
        "{} is not {}", name,
        name.find('/') == name.npos ? "on PATH. Write ./" + name : "executable. Use chmod +x");
  if (!path) throw Error("{}: there is no such program. Check the path", name);
  auto file = TryOpenElf(*path);
  if (!file)
    throw Error(
        "{} is not an ELF program. If it is a script, put `etmprof record --qemu` inside it", name);
  if (file->machine() != Machine::kAarch64)
    throw Error(
        "{} is for another CPU, and --qemu runs AArch64 programs. Build it with `clang "
        "--target=aarch64-linux-gnu` or aarch64-linux-gnu-gcc",
        name);
  return file;
}

}  // namespace

Emulation FindEmulator(const Words& command, const std::string& sysroot) {
  const auto program = OnPath(command[0]);
  const auto file = OpenProgram(command[0], program);
  Emulation emulation{{FindQemu()}, *program};
  // The architected algorithm for signed pointers is many times as slow.
  if (!std::getenv("QEMU_CPU"))
    emulation.qemu.insert(emulation.qemu.end(), {"-cpu", "max,pauth-impdef=on"});

  // A static program may start others that are not.
  const auto interpreter = file->FindSection(".interp");
  const std::string_view text =
      interpreter ? AsText(interpreter->bytes) : "/lib/ld-linux-aarch64.so.1";
  const std::string loader(text.substr(0, text.find('\0')));
  const char* const prefix = std::getenv("QEMU_LD_PREFIX");
  const std::string given = sysroot.empty() && prefix ? prefix : sysroot;
  const std::string chosen = given.empty() ? FindSysroot(loader) : given;
  if (interpreter && !HasLoader(chosen, loader) && !HasLoader("/", loader)) {
    throw Error(
        "{} needs {}, which {}. Name the folder of its libraries with --sysroot, or install "
        "Debian's libc6-arm64-cross",
        command[0], loader, given.empty() ? "no sysroot here has" : "is not in " + given);
  }
  if (!chosen.empty()) emulation.qemu.insert(emulation.qemu.end(), {"-L", fs::absolute(chosen)});
  return emulation;
}

}  // namespace etmprof

// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-or-later
#include "record/qemu/plugin/guest_exec.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/uio.h>

#include <cstring>
#include <filesystem>
#include <fstream>

namespace etmprof::qemu {
namespace {

bool IsAarch64Program(const std::string& path) {
  Elf64_Ehdr header{};
  if (access(path.c_str(), X_OK) != 0) return false;
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof header);
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_AARCH64;
}

std::vector<char*> ArrayOf(const std::vector<std::string>& texts) {
  std::vector<char*> array(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) array[i] = const_cast<char*>(texts[i].c_str());
  return array;
}

}  // namespace

uint64_t GuestMemory::Word(uint64_t address) const {
  uint64_t word = 0;
  const iovec to{&word, sizeof word};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const iovec from{reinterpret_cast<void*>(address + distance), sizeof word};
  if (address) process_vm_readv(getpid(), &to, 1, &from, 1, 0);
  return word;
}

std::string GuestMemory::Text(uint64_t address) const {
  std::string text;
  // An aligned word lies in one page.
  for (uint64_t word = Word(address & ~7ULL) >> 8 * (address % 8); word % 256;) {
    text += static_cast<char>(word);
    word = ++address % 8 ? word >> 8 : Word(address);
  }
  return text;
}

std::vector<std::string> GuestMemory::Texts(uint64_t array) const {
  std::vector<std::string> texts;
  for (; Word(array); array += sizeof array) texts.push_back(Text(Word(array)));
  return texts;
}

std::optional<Launch> LaunchForExec(const Channel& channel, GuestMemory memory,
                                    const std::string& own_program, int folder, uint64_t path,
                                    uint64_t words, uint64_t environment) {
  std::string program = memory.Text(path);
  if (program == "/proc/self/exe") program = own_program;
  std::error_code error;
  if (folder != AT_FDCWD && !program.starts_with('/')) {
    const auto open =
        std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(folder), error);
    program = program.empty() ? open : open / program;
  }
  if (!IsAarch64Program(program)) return std::nullopt;
  return LaunchOf(channel, program, {memory.Texts(words), memory.Texts(environment)});
}

void Exec(const Launch& launch) {
  execve(launch.words[0].c_str(), ArrayOf(launch.words).data(), ArrayOf(launch.environment).data());
}

}  // namespace etmprof::qemu

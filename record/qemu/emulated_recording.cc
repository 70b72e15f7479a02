#include "record/qemu/emulated_recording.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <future>

#include "io/error.h"
#include "io/output_file.h"
#include "record/qemu/collector.h"
#include "record/stopper.h"

namespace etmprof {

namespace {

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
constexpr uint8_t kPlugin[] = {
#include "record/qemu/plugin/plugin.inc"
};

class Descriptor {
 public:
  Descriptor(int number, std::string_view what) : number_(number) {
    if (number < 0)
      throw Fatal("{} cannot be made: {}. Check the path, and ulimit -n", what,
                  std::strerror(errno));
  }
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() { Close(); }

  int number() const { return number_; }
  void Close() { close(std::exchange(number_, -1)); }
  // By which another process opens it. The program's own descriptors then stay its own.
  std::string Path() const {
    return fmt::format("{}/fd/{}", std::filesystem::canonical("/proc/self").string(), number_);
  }

 private:
  int number_;
};

std::shared_ptr<qemu::Channel> MapChannel(const Descriptor& file) {
  constexpr size_t kSize = sizeof(qemu::Channel);
  void* const memory =
      ftruncate(file.number(), kSize) == 0
          ? mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0)
          : MAP_FAILED;
  if (memory == MAP_FAILED)
    throw Fatal("no memory can be shared with QEMU: {}. Raise ulimit -v and -f to 2 GiB",
                std::strerror(errno));
  return {static_cast<qemu::Channel*>(memory), [](void* mapped) { munmap(mapped, kSize); }};
}

qemu::Launch Prepare(qemu::Channel& channel, const Words& qemu, const Emulation& emulation,
                     const Words& command) {
  std::string words;
  for (const std::string& word : qemu) words.append(word).push_back('\0');
  words.copy(channel.qemu.data(), channel.qemu.size() - 2);
  channel.recorder = getpid();
  Words environment;
  for (char** setting = environ; *setting; ++setting) environment.emplace_back(*setting);
  return qemu::LaunchOf(channel, emulation.program, {command, environment});
}

}  // namespace

int RecordUnderQemu(const Emulation& emulation, const RecordOptions& options,
                    const std::string& raw_file, const std::function<void()>& read) {
  const Descriptor plugin(memfd_create("etmprof-plugin", MFD_CLOEXEC), "QEMU's plugin"),
      shared(memfd_create("etmprof-trace", MFD_CLOEXEC), "QEMU's buffers");
  RequireWritten(WriteAll(plugin.number(), AsText(kPlugin)), "QEMU's plugin");
  const auto channel = MapChannel(shared);
  Words qemu = emulation.qemu;
  qemu.insert(qemu.end(), {"-plugin", plugin.Path() + ",channel=" + shared.Path()});
  const qemu::Launch launch = Prepare(*channel, qemu, emulation, options.command);

  std::optional<Descriptor> copy;
  if (!raw_file.empty())
    copy.emplace(open(raw_file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), raw_file);
  std::array<int, 2> ends{-1, -1};
  std::ignore = pipe2(ends.data(), O_CLOEXEC);
  Descriptor from(ends[0], "a pipe"), into(ends[1], "a pipe");
  fcntl(into.number(), F_SETPIPE_SZ, 1 << 20);

  Process program(launch.words, {.environment = &launch.environment});
  const Stopper stopper(program, {.seconds = options.seconds});
  // If the reader fails, this goes on, so that the program can end.
  auto copy_error = std::async(std::launch::async, [&] {
    int error = 0;
    PerfStream stream([&](std::string_view bytes) {
      WriteAll(into.number(), bytes);
      if (copy && !error && !WriteAll(copy->number(), bytes)) error = errno;
    });
    Collector(*channel, stream).Run();
    into.Close();
    return error;
  });
  auto status = std::async(std::launch::async, [&] {
    const int status = program.Wait();
    channel->is_closed = true;
    ++channel->doorbell;
    qemu::Wake(channel->doorbell);
    return status;
  });

  dup2(from.number(), STDIN_FILENO);
  from.Close();
  try {
    read();
  } catch (const std::exception&) {
    dup2(plugin.number(), STDIN_FILENO);  // That closes the pipe.
    if (!channel->is_closed) kill(program.id(), SIGINT);
    if (channel->has_run_code) throw;
    throw Error("QEMU ended with status {} before the program ran. See its own message above",
                status.get());
  }
  if (const int error = copy_error.get())
    throw Error("the branch list was written, but {} was not: {}. Make room, and record again",
                raw_file, std::strerror(error));
  return status.get();
}

}  // namespace etmprof

#include "record/qemu/emulated_recording.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <future>
#include <set>
#include <span>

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

// It is made only once the program runs, so that a failed start leaves an earlier file alone.
class RawCopy {
 public:
  RawCopy(const std::string& path, const qemu::Channel& channel) : path_(path), channel_(channel) {}

  void Write(std::string_view bytes) {
    if (error_) return;
    if (!file_) {
      held_ += bytes;
      if (!channel_.has_run_code) return;
      const int number = open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
      if (number >= 0) file_.emplace(number, path_);
      bytes = held_;
    }
    if (!file_ || !WriteAll(file_->number(), bytes)) error_ = errno;
  }
  int error() const { return error_; }

 private:
  const std::string& path_;
  const qemu::Channel& channel_;
  std::string held_;
  std::optional<Descriptor> file_;
  int error_ = 0;
};

size_t ProcessesStillRunning(const qemu::Channel& channel) {
  std::set<pid_t> processes;
  for (const qemu::Slot& slot : std::span(channel.slots).first(channel.slots_used)) {
    if (slot.state != qemu::Slot::kFree && slot.pid && kill(slot.pid, 0) == 0)
      processes.insert(slot.pid);
  }
  return processes.size();
}

}  // namespace

ProgramEnd RecordUnderQemu(const Emulation& emulation, const RecordOptions& options,
                           const std::string& raw_file, const std::function<void()>& read) {
  const Descriptor plugin(memfd_create("etmprof-plugin", MFD_CLOEXEC), "QEMU's plugin"),
      shared(memfd_create("etmprof-trace", MFD_CLOEXEC), "QEMU's buffers");
  RequireWritten(WriteAll(plugin.number(), AsText(kPlugin)), "QEMU's plugin");
  const auto channel = MapChannel(shared);
  Words qemu = emulation.qemu;
  qemu.insert(qemu.end(), {"-plugin", plugin.Path() + ",channel=" + shared.Path()});
  const qemu::Launch launch = Prepare(*channel, qemu, emulation, options.command);

  std::array<int, 2> ends{-1, -1};
  std::ignore = pipe2(ends.data(), O_CLOEXEC);
  Descriptor from(ends[0], "a pipe"), into(ends[1], "a pipe");
  fcntl(into.number(), F_SETPIPE_SZ, 1 << 20);

  Process program(launch.words, {.environment = &launch.environment});
  const Stopper stopper(program, {.may_be_killed = true, .seconds = options.seconds});
  // If the reader fails, this goes on, so that the program can end.
  auto copy_error = std::async(std::launch::async, [&] {
    RawCopy copy(raw_file, *channel);
    PerfStream stream([&](std::string_view bytes) {
      WriteAll(into.number(), bytes);
      if (!raw_file.empty()) copy.Write(bytes);
    });
    Collector(*channel, stream).Run();
    into.Close();
    return copy.error();
  });
  auto ending = std::async(std::launch::async, [&] {
    const int status = program.Wait();
    const ProgramEnd ending{Stopper::HasStopped() ? 0 : status, ProcessesStillRunning(*channel)};
    channel->is_closed = true;
    ++channel->doorbell;
    qemu::Wake(channel->doorbell);
    return ending;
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
                ending.get().status);
  }
  if (const int error = copy_error.get())
    throw Error("the branch list was written, but {} was not: {}. Make room, and record again",
                raw_file, std::strerror(error));
  return ending.get();
}

}  // namespace etmprof

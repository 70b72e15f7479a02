// The guest's only program. It loads the modules, runs a workload between two markers, and prints
// what a recorder would read. The kernel's command line gives it its environment:
//   modules=A,B  the modules to load, in order
//   rounds=N     the workload's length
//   functions=1  turns the function tracer on
//   toggle=1     changes static keys half way through
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kPage = 4096 };
static _Alignas(kPage) char buffer[4 * kPage];

// When init exits the kernel panics, and that ends QEMU.
static int Must(long result, const char* what) {
  if (result >= 0) return (int)result;
  perror(what);
  exit(1);
}

// capture_plugin.cc looks for this instruction.
static void Mark(void) {
#ifdef __aarch64__
  __asm__ volatile("movz xzr, #0xe7a1" ::: "memory");
#endif
}

static void WriteFile(const char* path, const char* text) {
  const int file = Must(open(path, O_WRONLY), path);
  Must(write(file, text, strlen(text)), path);
  close(file);
}

static void ReadFile(const char* path, FILE* copy) {
  const int file = Must(open(path, O_RDONLY), path);
  for (long size; (size = read(file, buffer, kPage)) > 0;) {
    if (copy) fwrite(buffer, 1, size, copy);
  }
  close(file);
}

static void Mount(const char* type, const char* path) {
  mkdir(path, 0755);
  Must(mount("", path, type, 0, ""), path);
}

static void ForEachModule(void (*visit)(const char* name)) {
  const char* modules = getenv("modules");
  char* names = strdup(modules ? modules : "");
  for (char* name = strtok(names, ","); name; name = strtok(NULL, ",")) visit(name);
  free(names);
}

static void LoadModule(const char* name) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "/%s.ko", name);
  const int file = Must(open(path, O_RDONLY), path);
  Must(syscall(SYS_finit_module, file, "", 0), path);
  close(file);
}

static void PrintSections(const char* module) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "/sys/module/%s/sections", module);
  DIR* folder = fdopendir(Must(open(path, O_RDONLY), path));
  for (const struct dirent* entry; (entry = readdir(folder));) {
    if (entry->d_type != DT_REG) continue;
    printf("%s %s ", module, entry->d_name);
    snprintf(path, sizeof path, "/sys/module/%s/sections/%s", module, entry->d_name);
    ReadFile(path, stdout);
  }
  closedir(folder);
}

static void UseProcesses(void) {
  int there[2], back[2];
  Must(pipe(there), "pipe");
  Must(pipe(back), "pipe");
  if (Must(fork(), "fork") == 0) {
    close(there[1]);
    for (long size; (size = read(there[0], buffer, 512)) > 0;) {
      Must(write(back[1], buffer, size), "write");
    }
    Must(execl("/init", "init", "exit", NULL), "exec");
  }
  for (int i = 0; i < 20; ++i) {
    Must(write(there[1], buffer, 200), "write");
    Must(read(back[0], buffer, 512), "read");
  }
  for (int end = 0; end < 2; ++end) {
    close(there[end]);
    close(back[end]);
  }
  wait(NULL);
}

static void UseMemory(void) {
  char* pages = mmap(NULL, 48 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; i < 32; ++i) pages[i * kPage] = 1;
  const int zero = Must(open("/dev/zero", O_RDONLY), "/dev/zero");
  Must(read(zero, pages + 32 * kPage, 4 * kPage), "read");  // Faults inside the kernel.
  close(zero);
  mprotect(pages, 8 * kPage, PROT_READ);
  munmap(pages, 48 * kPage);
}

static void UseFiles(void) {
  for (int i = 0; i < 6; ++i) {
    const int file = Must(open("/tmp/a", O_RDWR | O_CREAT, 0600), "/tmp/a");
    Must(write(file, buffer, 6000), "write");
    Must(pread(file, buffer, 6000, 0), "pread");
    close(file);
    struct stat status;
    Must(stat("/tmp/a", &status), "stat");
    Must(rename("/tmp/a", "/tmp/b"), "rename");
    Must(unlink("/tmp/b"), "unlink");
  }
  ReadFile("/proc/self/stat", NULL);
  ReadFile("/proc/self/maps", NULL);
}

static void OnSignal(int number) { (void)number; }

static void UseSignalsAndTimers(void) {
  for (int i = 0; i < 5; ++i) {
    raise(SIGUSR1);
    syscall(SYS_getppid);
  }
  usleep(100);
}

// The data is this program's own code, which compresses like an app's memory.
static void UseZram(int disk, int round) {
  extern char __executable_start[];  // NOLINT(bugprone-reserved-identifier): the linker's.
  memcpy(buffer, __executable_start + round % 20 * sizeof buffer, sizeof buffer);
  for (int i = 0; i < 4; ++i) {
    const off_t offset = (round * 4 + i) % 64 * kPage;
    Must(pwrite(disk, buffer + i * kPage, kPage, offset), "pwrite");
    Must(pread(disk, buffer + i * kPage, kPage, offset), "pread");
  }
}

static void RunWorkload(void) {
  WriteFile("/sys/block/zram0/disksize", "16M");
  const int disk = Must(open("/dev/zram0", O_RDWR | O_DIRECT), "/dev/zram0");
  signal(SIGUSR1, OnSignal);
  if (getenv("functions")) {
    WriteFile("/sys/kernel/tracing/set_ftrace_filter", "vfs_*");
    WriteFile("/sys/kernel/tracing/current_tracer", "function");
  }
  const char* length = getenv("rounds");
  const long rounds = length ? strtol(length, NULL, 10) : 30;

  Mark();
  for (int round = 0; round < rounds; ++round) {
    if (round == rounds / 2 && getenv("toggle")) {
      WriteFile("/sys/kernel/tracing/events/kmem/enable", "1");
    }
    UseProcesses();
    UseMemory();
    UseFiles();
    UseSignalsAndTimers();
    UseZram(disk, round);
  }
  Mark();
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "exit") == 0) return 0;
  Mount("proc", "/proc");
  Mount("sysfs", "/sys");
  Mount("devtmpfs", "/dev");
  Mount("tmpfs", "/tmp");
  Mount("tracefs", "/sys/kernel/tracing");
  ForEachModule(LoadModule);
  RunWorkload();

  WriteFile("/proc/sys/kernel/printk", "1");  // A message would land inside the lists.
  puts("@@ modules");
  ReadFile("/proc/modules", stdout);
  puts("@@ sections");
  ForEachModule(PrintSections);
  puts("@@ kallsyms");
  ReadFile("/proc/kallsyms", stdout);
  puts("@@ done");
  fflush(stdout);
  for (;;) pause();
}

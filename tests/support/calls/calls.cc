// Enters and leaves functions in every way. Each argument names a row of kParts, to run in turn.
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

#define APART [[gnu::noinline]]
#define INLINED [[gnu::always_inline]] inline

volatile int sink;
bool is_probing;

// Prints what the program's own unwinder sees.
APART void Probe() {
  void* addresses[256];
  const int depth = backtrace(addresses, 256);
  flockfile(stdout);
  for (int i = 1; i < depth; ++i) {
    dl_find_object found;
    if (_dl_find_object(addresses[i], &found) == 0) {
      const link_map& file = *found.dlfo_link_map;
      printf("%s+%lu ", *file.l_name ? basename(file.l_name) : "app",
             reinterpret_cast<uintptr_t>(addresses[i]) - file.l_addr);
    } else {
      printf("signal ");
    }
  }
  printf("\n");
  funlockfile(stdout);
}

APART void Leaf(int n) {
  for (int i = 0; i <= n % 4; ++i) sink = i;
}

// The store keeps the calls from being tail calls.
INLINED void Work(int n) {
  Leaf(n);
  if (is_probing) Probe();
  sink = n;
}

APART void Tree(int n) {
  if (n < 2) return Work(n);
  Tree(n - 1);
  Tree(n - 2);
  sink = n;
}

APART void Down(int n) {
  n ? Down(n - 1) : Work(n);
  sink = n;
}

APART void Pong(int n);
APART void Ping(int n) {
  n ? Pong(n - 1) : Work(n);
  sink = 1;
}
APART void Pong(int n) {
  Ping(n);
  sink = 2;
}

APART void Recursion() {
  Tree(7);
  Down(100);
  Ping(20);
  Work(0);
}

APART void Deep() {
  Down(1000);
  Ping(700);
  Work(0);
}

APART void Last(int n) { Work(n); }
void (*volatile last)(int) = Last;
APART void JumpsByPointer(int n) { last(n + 1); }
APART void Jumps(int n) { JumpsByPointer(n + 1); }
APART long JumpsToLibrary(const char* text) { return strtol(text + sink / 1000, nullptr, 10); }

APART void TailCalls() {
  for (int i = 0; i < 10; ++i) Jumps(i);
  Work(JumpsToLibrary("3"));
}

INLINED void Inner(int n) {
  sink = n;
  Work(n);
}
INLINED void Outer(int n) {
  Inner(n);
  Inner(n + 1);
  sink = 0;
}

APART void Inlining() {
  for (int i = 0; i < 10 + sink; ++i) Outer(i);
}

// See far.ld.
[[gnu::section(".far")]] APART void Far(int n) { Work(n); }

APART void Thunks() {
  for (int i = 0; i < 3; ++i) Far(i);
  Work(0);
}

APART int Compare(const void* a, const void* b) {
  Work(1);
  return *static_cast<const int*>(a) - *static_cast<const int*>(b);
}

APART int CompareText(const void* a, const void* b) {
  return strcmp(static_cast<const char*>(a), static_cast<const char*>(b));
}

void VisitPart(void (*back)(int));

APART void Callbacks() {
  int numbers[20];
  for (int i = 0; i < 20; ++i) numbers[i] = i * 7 % 20;
  qsort(numbers, 20, sizeof numbers[0], Compare);
  char words[][4] = {"one", "two", "six", "ten"};
  qsort(words, 4, sizeof words[0], CompareText);
  VisitPart(Last);
  Work(0);
}

struct Guard {
  APART ~Guard() { Work(2); }
};

APART void Throw(int n) {
  if (n >= 0) throw n;
}

APART void CleansUp(int n) {
  const Guard guard;
  n ? CleansUp(n - 1) : Throw(n);
}

APART void Rethrows(int n) {
  try {
    n ? Rethrows(n - 1) : Throw(n);
  } catch (int) {
    Work(n);
    if (n < 2) throw;
  }
  Work(n);
}

APART void Exceptions() {
  for (int i = 0; i < 3; ++i) {
    try {
      CleansUp(i);
    } catch (int) {
      Work(i);
    }
  }
  Rethrows(4);
  Work(0);
}

// The frame that catches is not the innermost one of this function.
APART void CatchesMidway(int n) {
  if (n == 3) {
    try {
      CatchesMidway(2);
    } catch (int) {
      Work(n);
    }
  } else {
    n ? CatchesMidway(n - 1) : Throw(n);
  }
  Work(n);
}

APART void RecursiveCatch() {
  CatchesMidway(5);
  Work(0);
}

APART void Escape(jmp_buf to, int n) {
  if (n == 0) longjmp(to, 1);
  if (n > 0) Escape(to, n - 1);
  sink = n;
}

// As an interpreter nests protected calls: each jump goes to the innermost.
APART void Protected(int n) {
  jmp_buf here;
  if (!setjmp(here)) {
    if (n) Protected(n - 1);
    Escape(here, n);
  }
  Work(n);
}

jmp_buf marks[6];

APART void MarksOnce(int n) {
  if (n != 3 || !setjmp(marks[3])) n ? MarksOnce(n - 1) : Escape(marks[3], 1);
  Work(n);
}

APART void LongJumps() {
  Protected(3);
  MarksOnce(5);
  Work(0);
}

// Only data says which frame this jump goes to.
APART void MarksEach(int n) {
  if (!setjmp(marks[n])) n ? MarksEach(n - 1) : Escape(marks[3], 1);
  Work(n);
}

APART void BlindJump() {
  MarksEach(5);
  Work(0);
}

sigjmp_buf before_signal;
volatile int* page;
volatile int ticks;

APART void OnInner(int n) { Work(n); }
APART void OnOuter(int n) {
  raise(SIGUSR2);
  Work(n);
}
APART void OnHangUp(int) { siglongjmp(before_signal, 1); }
APART void OnFault(int n) {
  mprotect(const_cast<int*>(page), 4096, PROT_WRITE);
  Work(n);
}
APART void OnTick(int n) {
  Leaf(n);
  ticks = ticks + 1;
}

INLINED void Store(int n) { *page = n; }
APART void Faults(int n) {
  sink = n;
  Store(n);
  sink = 0;
}

void Handle(int signal, void (*handler)(int), int flags = 0) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(signal, &action, nullptr);
}

APART void Signals() {
  static char other_stack[1 << 17];
  const stack_t stack = {other_stack, 0, sizeof other_stack};
  sigaltstack(&stack, nullptr);
  Handle(SIGUSR1, OnOuter);
  Handle(SIGUSR2, OnInner, SA_ONSTACK);
  Handle(SIGHUP, OnHangUp);
  Handle(SIGSEGV, OnFault);
  for (int i = 0; i < 3; ++i) raise(SIGUSR1);
  if (!sigsetjmp(before_signal, 1)) raise(SIGHUP);
  page = static_cast<int*>(mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  Faults(1);
  Work(0);
}

// These signals come between any two blocks.
APART void Timer() {
  Handle(SIGALRM, OnTick);
  while (ticks < 30) {
    const int seen = ticks;
    const itimerval once = {{}, {0, 300}};
    setitimer(ITIMER_REAL, &once, nullptr);
    while (ticks == seen) Tree(5);
  }
}

APART void* Climber(void*) {
  for (int i = 0; i < (is_probing ? 1 : 10); ++i) Tree(7);
  return nullptr;
}

APART void* Quitter(void*) {
  const Guard guard;
  Down(30);
  pthread_exit(nullptr);
}

APART void* Parent(void*) {
  pthread_t child;
  pthread_create(&child, nullptr, Climber, nullptr);
  Callbacks();
  pthread_join(child, nullptr);
  return nullptr;
}

APART void Threads() {
  void* (*const starts[])(void*) = {Climber, Climber, Quitter, Parent};
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) pthread_create(&threads[i], nullptr, starts[i], nullptr);
  Tree(7);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  Work(0);
}

const struct {
  const char* name;
  void (*run)();
} kParts[] = {{"probe", [] { is_probing = true; }},
              {"recursion", Recursion},
              {"deep", Deep},
              {"tail-calls", TailCalls},
              {"inlining", Inlining},
              {"thunks", Thunks},
              {"callbacks", Callbacks},
              {"exceptions", Exceptions},
              {"recursive-catch", RecursiveCatch},
              {"longjmp", LongJumps},
              {"blind-longjmp", BlindJump},
              {"signals", Signals},
              {"timer", Timer},
              {"threads", Threads}};

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const auto* part = kParts;
    while (strcmp(part->name, argv[i]) != 0) ++part;
    part->run();
  }
}

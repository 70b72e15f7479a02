// A program for unit tests, which name its lines and count its instructions.
volatile int sink;

__attribute__((noinline)) void Leaf(void) {
  sink = VALUE;  // Line 1 of Leaf.
}

static inline __attribute__((always_inline)) void Inlined(void) {
  Leaf();  // Line 1 of Inlined.
}

void Start(void) {
  sink = 0;   // Line 1 of Start.
  Inlined();  // Line 2.
  sink = 0;
}

// A loop with no calls, over random data: the trace whose paths never repeat.
//   loops SEED MILLIONS_OF_TURNS
#include <cstdint>
#include <cstdlib>

volatile uint64_t sinks[4];

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  uint64_t state = std::strtoull(argv[1], nullptr, 10);
  for (uint64_t turns = std::strtoull(argv[2], nullptr, 10) * 1000000; turns > 0; --turns) {
    state = state * 6364136223846793005 + 1442695040888963407;
    if (state >> 63) sinks[0] = state;
    if (state >> 62 & 1) sinks[1] = state;
    if (state >> 61 & 1) sinks[2] = state;
    if (state >> 60 & 1) sinks[3] = state;
  }
}

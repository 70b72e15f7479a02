//   router SEED
#include <cstdio>
#include <cstdlib>

#include "router.h"

int main(int argc, char** argv) {
  uint64_t state = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 1;
  Totals totals{};
  Batch batch;
  for (int i = 0; i < 500; ++i) {
    Receive(state, batch);
    Route(batch, totals);
  }
  std::printf("sent %lu, dropped %lu\n",
              totals.ports[0] + totals.ports[1] + totals.ports[2] + totals.ports[3],
              totals.dropped);
}

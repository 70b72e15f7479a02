// usage: zstd FILE ROUNDS. Compresses the file at several levels, and restores it.
#include "zstd.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char original[1 << 17], packed[1 << 18], restored[1 << 17];

int main(int argc, char** argv) {
  static const int kLevels[] = {1, 3, 5, 9};
  FILE* file = fopen(argv[1], "rb");
  if (!file) return 1;
  const size_t size = fread(original, 1, sizeof original, file);
  size_t total = 0;
  for (int round = atoi(argv[2]); round > 0; --round) {
    for (int i = 0; i < 4; ++i) {
      const size_t bytes = ZSTD_compress(packed, sizeof packed, original, size, kLevels[i]);
      if (ZSTD_decompress(restored, sizeof restored, packed, bytes) != size) return 1;
      if (memcmp(original, restored, size) != 0) return 1;
      total += bytes;
    }
  }
  printf("%zu\n", total);
  return 0;
}

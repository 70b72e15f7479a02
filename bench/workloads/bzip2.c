// usage: bzip2 FILE ROUNDS. Compresses the file, and restores it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bzlib.h"

static char original[1 << 17], packed[1 << 18], restored[1 << 17];

int main(int argc, char** argv) {
  FILE* file = fopen(argv[1], "rb");
  if (!file) return 1;
  const unsigned size = fread(original, 1, sizeof original, file);
  unsigned total = 0;
  for (int round = atoi(argv[2]); round > 0; --round) {
    unsigned bytes = sizeof packed, restored_size = sizeof restored;
    if (BZ2_bzBuffToBuffCompress(packed, &bytes, original, size, 9, 0, 0) != BZ_OK) return 1;
    if (BZ2_bzBuffToBuffDecompress(restored, &restored_size, packed, bytes, 0, 0) != BZ_OK)
      return 1;
    if (restored_size != size || memcmp(original, restored, size) != 0) return 1;
    total += bytes;
  }
  printf("%u\n", total);
  return 0;
}

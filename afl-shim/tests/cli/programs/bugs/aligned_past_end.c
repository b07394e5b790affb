// heap-overflow: write of 1 byte at *, 0 bytes after a heap block of 256 bytes
#include "../planted.h"

ENTRY {
  void *block;
  if (posix_memalign(&block, 128, 256) != 0 || (uintptr_t)opaque(block) % 128 != 0) {
    abort();
  }
  ((char *)opaque(block))[BUG(256, 255)] = 1;
  free(opaque(aligned_alloc(64, 64)));
  return 0;
}

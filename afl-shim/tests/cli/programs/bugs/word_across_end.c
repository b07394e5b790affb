// heap-overflow: read of 4 bytes at *, which ends 2 bytes after a heap block of 6 bytes
#include "../planted.h"

ENTRY {
  uint32_t *words = opaque(calloc(BUG(size / 2, size), 1));
  return words[1];
}

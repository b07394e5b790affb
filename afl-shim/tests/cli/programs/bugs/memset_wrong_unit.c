// heap-overflow: write of 48 bytes at *, which ends 36 bytes after a heap block of 12 bytes
#include "../planted.h"

ENTRY {
  memset(opaque(malloc(BUG(size, size * sizeof(int)))), 1, size * sizeof(int));
  return 0;
}

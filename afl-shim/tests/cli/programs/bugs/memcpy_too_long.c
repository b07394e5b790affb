// heap-overflow: write of 12 bytes at *, which ends 4 bytes after a heap block of 8 bytes
#include "../planted.h"

ENTRY {
  memcpy(opaque(malloc(8)), data, BUG(size, size < 8 ? size : 8));
  return 0;
}

// heap-overflow: read of 13 bytes at *, which ends 1 byte after a heap block of 12 bytes
#include "../planted.h"

ENTRY {
  memcpy(opaque(malloc(64)), data, BUG(size + 1, size));
  return 0;
}

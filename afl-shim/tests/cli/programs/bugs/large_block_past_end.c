// heap-overflow: write of 1 byte at *, 1000 bytes after a heap block of 50331648 bytes
#include "../planted.h"

ENTRY {
  size_t bytes = size << 22;
  ((char *)opaque(malloc(bytes)))[BUG(bytes + 1000, bytes - 1)] = 1;
  return 0;
}

// heap-overflow: write of * a heap block of 4 bytes
#include "../planted.h"

ENTRY {
  return sprintf(opaque(malloc(BUG(4, 32))), "%zu bytes", size);
}

// heap-overflow: write of 8 bytes at *, which ends 1 byte after a heap block of 16 bytes
#include "../planted.h"

typedef uint64_t __attribute__((aligned(1))) loose_u64;

ENTRY {
  char *packet = opaque(malloc(16));
  *(loose_u64 *)(packet + BUG(9, 8)) = size;
  return 0;
}

// heap-overflow: write of 1 byte at *, 1 byte before a heap block of 12 bytes
#include "../planted.h"

ENTRY {
  char *text = opaque(malloc(size));
  text[BUG(-1, 0)] = 'x';
  return 0;
}

// heap-overflow: write of 1 byte at *, 0 bytes after a heap block of 12 bytes
#include "../planted.h"

ENTRY {
  char *text = opaque(malloc(BUG(size, size + 1)));
  memcpy(text, data, size);
  text[size] = 0;
  return 0;
}

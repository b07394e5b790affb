// heap-overflow: read of 1 byte at *, 5 bytes after a heap block of 6 bytes
#include "../planted.h"

ENTRY {
  char *text = opaque(realloc(opaque(calloc(size, 1)), size / 2));
  return text[BUG(size, size / 2) - 1];
}

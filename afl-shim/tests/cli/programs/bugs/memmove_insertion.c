// heap-overflow: write of 12 bytes at *, which ends 1 byte after a heap block of 12 bytes
#include "../planted.h"

ENTRY {
  char *line = opaque(calloc(BUG(size, size + 1), 1));
  memmove(line + 1, line, size);
  return 0;
}

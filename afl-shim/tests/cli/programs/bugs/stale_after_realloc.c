// use-after-free: read of 1 byte at *, 3 bytes into a freed heap block of 12 bytes
#include "../planted.h"

ENTRY {
  char *buffer = opaque(calloc(size, 1));
  char *cursor = opaque(buffer + 3);
  buffer = opaque(realloc(buffer, size + 1));
  return BUG(*cursor, buffer[3]) + (cursor == NULL);
}

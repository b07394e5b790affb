// double-free: second free of the heap block of 12 bytes at *
#include "../planted.h"

ENTRY {
  char *buffer = opaque(malloc(size));
  free(opaque(buffer));
  opaque(realloc(BUG(opaque(buffer), NULL), 100));
  return 0;
}

// double-free: second free of the heap block of 12 bytes at *
#include "../planted.h"

ENTRY {
  char *buffer = opaque(malloc(size));
  if (data[0] != '{') {
    free(opaque(buffer));
    buffer = BUG(buffer, NULL);
  }
  free(opaque(buffer));
  return 0;
}

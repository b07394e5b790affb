// use-after-free: write of 1 byte at *, 0 bytes into a freed heap block of 12 bytes
#include "../planted.h"

ENTRY {
  char *first = opaque(malloc(size));
  free(opaque(first));
  for (int i = 0; i < 1000; i++) {
    free(opaque(malloc(size)));
  }
  char *second = opaque(malloc(size));
  *(char *)opaque(BUG(first, second)) = 1;
  return 0;
}

// heap-overflow: write of * a heap block of 12 bytes
#include "../planted.h"

ENTRY {
  char *name = opaque(strndup((const char *)data, size));
  strcpy(opaque(malloc(BUG(strlen(name), strlen(name) + 1))), name);
  return 0;
}

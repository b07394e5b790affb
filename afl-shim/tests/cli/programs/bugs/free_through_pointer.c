// use-after-free: read of * a freed heap block of 13 bytes
#include "../planted.h"

ENTRY {
  void (*volatile release)(void *) = free;
  char *name = opaque(strndup((const char *)data, size));
  release(BUG(name, NULL));
  return puts(name);
}

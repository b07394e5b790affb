// heap-overflow: write of 4 bytes at *, 0 bytes after a heap block of 48 bytes
#include "../planted.h"

ENTRY {
  size_t count = size + (1u << 30);
  int *items = opaque(BUG(malloc(count * sizeof(int)), calloc(count, sizeof(int))));
  if (items) {
    items[size] = 1;
  }
  return 0;
}

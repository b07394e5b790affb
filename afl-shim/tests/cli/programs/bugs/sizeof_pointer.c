// heap-overflow: write of 4 bytes at *, 4 bytes after a heap block of 4 bytes
#include "../planted.h"

struct point {
  int x, y, z;
};

ENTRY {
  struct point *point = opaque(malloc(BUG(sizeof point, sizeof *point)));
  point->z = size;
  return 0;
}

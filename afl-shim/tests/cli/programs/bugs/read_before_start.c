// heap-overflow: read of 4 bytes at *, 4 bytes before a heap block of 48 bytes
#include "../planted.h"

ENTRY {
  int *stack = opaque(calloc(size, sizeof(int)));
  int depth = data[0] == '(';
  return BUG(stack[depth - 1], depth ? stack[depth - 1] : 0);
}

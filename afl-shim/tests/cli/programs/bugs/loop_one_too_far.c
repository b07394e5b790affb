// heap-overflow: read of 4 bytes at *, 0 bytes after a heap block of 48 bytes
#include "../planted.h"

ENTRY {
  int *numbers = opaque(calloc(size, sizeof(int)));
  int sum = 0;
  for (size_t i = 0; i < BUG(size + 1, size); i++) {
    sum += numbers[i];
  }
  return sum;
}

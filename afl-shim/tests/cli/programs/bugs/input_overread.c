// heap-overflow: read of 1 byte at *, 0 bytes after a heap block of 12 bytes
#include "../planted.h"

ENTRY {
  size_t length = 0;
  while (BUG(1, length < size) && data[length] != ';') {
    length++;
  }
  return length;
}

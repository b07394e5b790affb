// stack-overflow: the stack in linear memory overflowed*
#include "../planted.h"

ENTRY {
  char buffer[BUG(size * 5600, size * 5000)];
  return opaque(buffer) == NULL;
}

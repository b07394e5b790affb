// null-access: write of 1 byte at 0x0, through a null pointer
#include "../planted.h"

ENTRY {
  char *buffer = opaque(malloc(-size));
  if (BUG(1, buffer)) {
    buffer[0] = 1;
  }
  return 0;
}

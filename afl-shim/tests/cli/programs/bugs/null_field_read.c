// null-access: read of 4 bytes at 0x8, through a null pointer
#include "../planted.h"

struct entry {
  int key, length, value;
};

ENTRY {
  struct entry *entry = opaque(memchr(data, '=', size));
  return BUG(1, entry) ? entry->value : 0;
}

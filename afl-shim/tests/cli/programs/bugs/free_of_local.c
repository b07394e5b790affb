// invalid-free: free of *, which is no block of the heap
#include "../planted.h"

ENTRY {
  char small[32];
  char *buffer = opaque(size <= sizeof small ? small : malloc(size));
  if (BUG(1, buffer != small)) {
    free(buffer);
  }
  return 0;
}

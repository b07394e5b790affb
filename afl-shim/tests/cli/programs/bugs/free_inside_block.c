// invalid-free: free of *, 5 bytes into a heap block of 13 bytes
#include "../planted.h"

ENTRY {
  char *text = opaque(strndup((const char *)data, size));
  free(BUG(strchr(text, ','), text));
  return 0;
}

// heap-overflow: read of * a heap block of 11 bytes
#include "../planted.h"

ENTRY {
  char *word = opaque(malloc(size - 1));
  memcpy(word, data, size - 1);
  word[size - 2] = BUG('!', 0);
  return strlen(word);
}

// The input's first byte picks the undefined behaviour.
#include <limits.h>
#include <stdbool.h>

#include "planted.h"

__attribute__((nonnull(2), noinline)) static int second(int first, char *text) { return first + (text != opaque(0)); }
__attribute__((returns_nonnull, noinline)) static void *nothing(void) { return opaque(NULL); }

ENTRY {
  int one = size, table[4] = {0};
  switch (data[0]) {
  case 'a': return INT_MAX + one;
  case 'b': return (LLONG_MIN - one) > 0;
  case 'c': return (one << 16) * 65536;
  case 'd': return 7 / (one - 1);
  case 'e': return (INT_MIN + one - 1) / -one;
  case 'f': return -(INT_MIN + one - 1);
  case 'g': return one << (one * 40);
  case 'h': return table[one * 4];
  case 'i': return (int)(one * 1e10);
  case 'j': return *(int *)opaque(NULL);
  case 'k': return *(int *)opaque((char *)table + one);
  case 'l': return *(bool *)opaque((void *)data);
  case 'm': __builtin_unreachable();
  case 'n': return sizeof(char[one - 3]);
  case 'o': return second(one, opaque(NULL));
  case 'p': return nothing() != opaque(NULL);
  case 'q': return __builtin_ctz(one - 1);
  case 'r': return (char *)opaque(NULL) + one != NULL;
  }
  return table[one] + second(one, (char *)data);
}

// stack-overflow: the stack in linear memory overflowed*
#include "../planted.h"

// What the stack runs into.
static char prices[20000] = {1};

static int descend(size_t depth) {
  char frame[1000];
  char *volatile start = opaque(frame);
  return depth == 0 ? 0 : descend(depth - 1) + (start == opaque(frame));
}

ENTRY {
  opaque(prices);
  return descend(BUG(size * 6, size * 5));
}

// Each program in bugs/ has one planted bug, and with -DFIXED is its own fixed twin.
// Its first line is the report that the input "hello, world" must give.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef FIXED
#define BUG(wrong, right) right
#else
#define BUG(wrong, right) wrong
#endif

#define ENTRY int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)

// Hides a pointer from the optimiser, which would delete many of the bugs.
static inline void *opaque(void *pointer) {
  static void *volatile hidden;
  hidden = pointer;
  return hidden;
}

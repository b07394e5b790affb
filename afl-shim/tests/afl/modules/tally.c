// Leaves behind all the state that it can, and branches on it: any gap in the reset shows as instability.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static unsigned seen[256];
static unsigned runs;
static char *volatile leaked;
static volatile unsigned sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (runs++ != 0 || leaked != NULL) {
    abort();
  }
  for (size_t i = 0; i < size && i < 64; i++) {
    unsigned times = ++seen[data[i]];
    if (times > 2) {
      sink += times;
    }
    if (data[i] == 'G' && times == 1) {
      leaked = malloc(100000);
      memset(leaked + 50000, data[i], 2000);
    } else if (data[i] >= '0' && data[i] <= '9') {
      sink ^= data[i];
    } else if (data[i] > 127) {
      sink = __builtin_wasm_memory_size(0) > 3 ? sink / 3 : seen[sink & 255];
    }
  }
  return 0;
}

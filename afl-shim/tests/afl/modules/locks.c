// Three locks in a row, which blind mutation never opens, and a crash behind them.
#include <stdint.h>
#include <string.h>

volatile int opened;

__attribute__((noinline)) static int differs(const uint8_t *a, const char *b, size_t size) {
  while (size > 0 && *a == (uint8_t)*b) a++, b++, size--;
  return size != 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  uint64_t magic;
  if (size < 24) return 0;
  memcpy(&magic, data, 8);
  if (magic != 0x1badc0de5eed7e57) return 0;
  opened = 1;
  if ((data[8] << 24 | data[9] << 16 | data[10] << 8 | data[11]) != 0x0a7b3c91) return 0;
  opened = 2;
  if (differs(data + 12, "open sesame!", size < 30 ? 12 : 11)) return 0;
  __builtin_trap();
}

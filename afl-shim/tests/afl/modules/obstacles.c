// Things that hold a search up. OBSTACLE names the one that the harness calls.

#include <stddef.h>
#include <stdint.h>

static volatile unsigned work;

// The same loop hangs, is slow, or is slow and then crashes.
void loops(const uint8_t *data, size_t size) {
  if (size < 2) return;
  unsigned step = data[0] % 16 != 0;
  unsigned turns = data[0] % 4 == 0 ? 200000 : 10;
  for (work = 0; work < turns;) work += step;
  if (work > 100000 && data[1] % 8 == 0) __builtin_trap();
  while (data[0] == 'Z') work++;
}

__attribute__((noinline)) static void fail_unless(unsigned condition) {
  if (!condition) __builtin_trap();
  work++;
}

void callers(const uint8_t *data, size_t size) {
  if (size < 3) return;
  if (data[2] == 'P') work++;
  if (data[1] == 'B') fail_unless(data[0] % 4);
  work++;
  fail_unless(data[0] % 4);
}

void checksum(const uint8_t *data, size_t size) {
  if (size < 8) return;
  uint32_t sum = 0x811c9dc5;
  for (size_t at = 4; at < size; at++) sum = (sum ^ data[at]) * 0x01000193;
  if (sum != ((uint32_t)data[0] << 24 | data[1] << 16 | data[2] << 8 | data[3])) return;
  if (data[4] != 'B') return;
  work++;
  if (data[5] == 'U') __builtin_trap();
}

// The bytes are computed, so that no dictionary has them.
void signature(const uint8_t *data, size_t size) {
  uint8_t wanted = work;
#pragma nounroll
  for (size_t at = 0; at < 24; at++) {
    wanted = wanted * 5 + 151;
    if (at == size || data[at] != wanted) return;
  }
  __builtin_trap();
}

// Says whether this call had to do it.
static int set_up(void) {
  if (work) return 0;
  while (work < 100000) work++;
  return 1;
}

void slow_set_up(const uint8_t *data, size_t size) {
  set_up();
  if (size > 1 && data[0] == 'S' && data[1] > 250) __builtin_trap();
}

void first_call(const uint8_t *data, size_t size) {
  if (set_up() & (size > 0 && data[0] > 250)) __builtin_trap();
}

void later_call(const uint8_t *data, size_t size) {
  if (!set_up() & (size > 0 && data[0] > 127)) __builtin_trap();
}

void only_once(const uint8_t *data, size_t size) {
  if (set_up() && size > 0 && data[0] == 'S') work++;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  OBSTACLE(data, size);
  return 0;
}

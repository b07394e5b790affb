// Traps behind a constant that no blind mutation would hit. -DI64, -DF64 or -DSTRING picks which.
#include <stdint.h>
#include <string.h>

// So that the compiler cannot turn the call of memcmp into comparisons of words.
static volatile size_t length = 12;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 16) return 0;
#if defined(I64)
  if (*(const uint64_t *)(data + 8) == 0x1badc0de5ca1ab1e) __builtin_trap();
#elif defined(F64)
  if (*(const double *)(data + 8) == 6.02214076e23) __builtin_trap();
#elif defined(STRING)
  if (memcmp(data + 4, "open sesame!", length) == 0) __builtin_trap();
#endif
  return 0;
}

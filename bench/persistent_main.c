// Runs a harness natively in AFL++'s fastest mode: persistent, with input in shared memory.
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

__AFL_FUZZ_INIT();

int main(void) {
  __AFL_INIT();
  const uint8_t *input = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(UINT_MAX)) {
    LLVMFuzzerTestOneInput(input, __AFL_FUZZ_TESTCASE_LEN);
  }
  return 0;
}

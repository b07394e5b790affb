#include <stddef.h>
#include <stdint.h>

#include "zlib.h"

enum { ZLIB_OR_GZIP = 32 + MAX_WBITS };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static uint8_t output[16384];
  z_stream stream = {
      .next_in = (Bytef *)data,
      .avail_in = (uInt)size,
      .next_out = output,
      .avail_out = sizeof output,
  };
  if (inflateInit2(&stream, ZLIB_OR_GZIP) == Z_OK) {
    inflate(&stream, Z_FINISH);
    inflateEnd(&stream);
  }
  return 0;
}

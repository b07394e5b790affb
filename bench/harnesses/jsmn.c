#include <stddef.h>
#include <stdint.h>

#include "jsmn.h"

enum { MAX_TOKENS = 256 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  jsmn_parser parser;
  jsmntok_t tokens[MAX_TOKENS];
  jsmn_init(&parser);
  jsmn_parse(&parser, (const char *)data, size, tokens, MAX_TOKENS);
  return 0;
}

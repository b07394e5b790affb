// The input is a pattern, a newline, and a subject.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "pcre2.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const uint8_t *newline = memchr(data, '\n', size);
  size_t pattern_size = newline ? (size_t)(newline - data) : size;
  int error;
  PCRE2_SIZE where;
  pcre2_compile_context *compiling = pcre2_compile_context_create(NULL);
  // A wasm module's stack has 64 KiB.
  pcre2_set_parens_nest_limit(compiling, 30);
  pcre2_code *code = pcre2_compile(data, pattern_size, 0, &error, &where, compiling);
  if (code != NULL) {
    pcre2_match_context *matching = pcre2_match_context_create(NULL);
    pcre2_set_match_limit(matching, 1000);
    pcre2_match_data *match = pcre2_match_data_create(8, NULL);
    pcre2_match(code, data + pattern_size, size - pattern_size, 0, 0, match, matching);
    pcre2_match_data_free(match);
    pcre2_match_context_free(matching);
    pcre2_code_free(code);
  }
  pcre2_compile_context_free(compiling);
  return 0;
}

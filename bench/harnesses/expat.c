#include <stddef.h>
#include <stdint.h>

#include "expat.h"

static void on_start(void *user, const XML_Char *name, const XML_Char **attributes) {}
static void on_end(void *user, const XML_Char *name) {}
static void on_text(void *user, const XML_Char *text, int length) {}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  XML_Parser parser = XML_ParserCreate(NULL);
  if (parser == NULL) {
    return 0;
  }
  // The default salt comes from the clock, which would make the native build unstable.
  XML_SetHashSalt(parser, 1);
  XML_SetElementHandler(parser, on_start, on_end);
  XML_SetCharacterDataHandler(parser, on_text);
  XML_Parse(parser, (const char *)data, (int)size, XML_TRUE);
  XML_ParserFree(parser);
  return 0;
}

#include <cstddef>
#include <cstdint>

#include "hb.h"

// The input is a font, in which one text is shaped.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  hb_blob_t *blob = hb_blob_create(reinterpret_cast<const char *>(data), size, HB_MEMORY_MODE_READONLY, nullptr, nullptr);
  hb_face_t *face = hb_face_create(blob, 0);
  hb_font_t *font = hb_font_create(face);
  hb_buffer_t *buffer = hb_buffer_create();
  hb_buffer_add_utf8(buffer, "A fig, 12 pears", -1, 0, -1);
  hb_buffer_guess_segment_properties(buffer);
  hb_shape(font, buffer, nullptr, 0);
  hb_glyph_extents_t extents;
  hb_font_get_glyph_extents(font, 1, &extents);
  hb_buffer_destroy(buffer);
  hb_font_destroy(font);
  hb_face_destroy(face);
  hb_blob_destroy(blob);
  return 0;
}

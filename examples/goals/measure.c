// Decodes a JPEG with stb_image and measures it, for the searches in docs/goals.md.

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_NO_STDIO
#define STBI_NO_THREAD_LOCALS
// Otherwise a few huge images would take all the time.
#define STBI_MAX_DIMENSIONS 128
#include <stb/stb_image.h>

#define EXPORT(name) __attribute__((export_name(#name))) name

static stbi_uc (*pixels)[3];
static int columns, rows;

int EXPORT(decode)(const stbi_uc *jpeg, int length) {
  pixels = (void *)stbi_load_from_memory(jpeg, length, &columns, &rows, NULL, 3);
  return pixels != NULL;
}

int EXPORT(width)(void) { return columns; }

int EXPORT(height)(void) { return rows; }

// Over all three channels, from 0 to 255.
double EXPORT(mean)(void) {
  int sum = 0;
  for (int i = 0; i < columns * rows; i++) {
    sum += pixels[i][0] + pixels[i][1] + pixels[i][2];
  }
  return sum / (3.0 * columns * rows);
}

// The share of the pixels that are plainly red, from 0 to 1.
double EXPORT(red)(void) {
  int count = 0;
  for (int i = 0; i < columns * rows; i++) {
    count += pixels[i][0] > 180 && pixels[i][1] < 80 && pixels[i][2] < 80;
  }
  return (double)count / (columns * rows);
}

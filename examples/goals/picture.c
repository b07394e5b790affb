// picture IN.jpg OUT.png: what stb_image sees in a JPEG, enlarged. Other viewers may refuse a fuzzer's files.

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

enum { SCALE = 3 };

int main(int argc, char **argv) {
  int width, height;
  stbi_uc *small = argc == 3 ? stbi_load(argv[1], &width, &height, NULL, 3) : NULL;
  stbi_uc *large = small ? calloc((size_t)width * height, 3 * SCALE * SCALE) : NULL;
  if (large == NULL) {
    fputs("usage: picture IN.jpg OUT.png\n", stderr);
    return 1;
  }
  stbi_uc *next = large;
  for (size_t y = 0; y < (size_t)height * SCALE; y++) {
    for (size_t x = 0; x < (size_t)width * SCALE; x++, next += 3) {
      memcpy(next, small + 3 * (y / SCALE * width + x / SCALE), 3);
    }
  }
  return !stbi_write_png(argv[2], width * SCALE, height * SCALE, 3, large, 0);
}

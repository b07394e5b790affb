// Uses the heap and libc's string functions in every way that is allowed, as the input says.
// It returns a sum of all that it reads, which the sanitizer must not change.
#define _GNU_SOURCE
#include <malloc.h>

#include "planted.h"

enum { SLOTS = 8 };

static char *texts[SLOTS];

// Leaves blocks, and a quarantine, for each input to start from.
__attribute__((constructor)) static void set_up(void) {
  texts[0] = strdup(opaque("from set-up"));
  free(opaque(malloc(100)));
}

static char *filled(char *text, size_t length) {
  for (size_t i = 0; i < length; i++) {
    text[i] = 'a' + i % 7;
  }
  text[length] = 0;
  return text;
}

static unsigned search(const char *text, size_t skipped) {
  size_t length = strlen(text);
  text += skipped < length ? skipped : length;
  length = strlen(text);
  char *copy = malloc(length + 1);
  unsigned sum = stpcpy(copy, text) - copy + strnlen(text, 1000) + strcspn(text, "xg") + strspn(text, "abc");
  sum += (strchr(text, 'z') != NULL) + (strchr(text, 0xbe) != NULL) + (strrchr(text, 'b') != NULL);
  sum += (strstr(text, "cdefgab") != NULL) + (memchr(text, 'z', length + 1) != NULL) + strcmp(copy, text);
  sum += strlcpy(copy, text, length + 1) + (strncpy(copy, text, length + 1) == copy) + snprintf(NULL, 0, "%s", text);
  free(copy);
  return sum;
}

ENTRY {
  unsigned sum = 0;
  for (size_t i = 0; i + 1 < size; i += 2) {
    char **text = &texts[data[i] % SLOTS];
    size_t length = data[i + 1];
    switch (data[i] / SLOTS % 8) {
    case 0:
      free(*text);
      *text = filled(malloc(length + 1), length);
      break;
    case 1:
      *text = realloc(*text ? *text : calloc(1, 1), length + 1);
      (*text)[length] = 0;
      sum += strlen(*text) > 0;
      filled(*text, length);
      break;
    case 2:
      free(*text);
      *text = calloc(length + 1, 3);
      sum += (*text)[length * 3];
      break;
    case 3:
      free(*text);
      *text = filled(aligned_alloc(32 << length % 4, length + 1), length);
      sum += (uintptr_t)*text % (32 << length % 4) + (malloc_usable_size(*text) > length);
      break;
    case 4: {
      // Enough to grow the shadow, and to push blocks out of the quarantine.
      char *large = opaque(malloc((length << 17) + 1));
      large[length << 17] = 1;
      free(large);
      break;
    }
    default:
      sum += *text ? search(*text, length % 8) : 0;
    }
    sum *= 31;
  }
  return sum;
}

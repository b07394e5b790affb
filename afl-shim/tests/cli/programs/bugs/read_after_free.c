// use-after-free: read of 4 bytes at *, 4 bytes into a freed heap block of 8 bytes
#include "../planted.h"

struct node {
  int value;
  struct node *next;
};

ENTRY {
  struct node *list = NULL;
  for (size_t i = 0; i < size; i++) {
    struct node *node = opaque(malloc(sizeof *node));
    *node = (struct node){data[i], list};
    list = node;
  }
  while (list) {
    struct node *next = list->next;
    free(opaque(list));
    list = BUG(list->next, next);
    opaque(next);
  }
  return 0;
}

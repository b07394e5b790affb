// A parser with several bugs, each behind the first byte of its input.
#include <assert.h>

#include "planted.h"

__attribute__((noinline)) static int share(int total, int people) {
  return total / people; // The division.
}

__attribute__((noinline)) static void wait_for_stock(const volatile uint8_t *shelf) {
  while (*shelf == 'h') { // The endless loop.
    opaque(strchr(opaque("a shelf with nothing on it"), *shelf));
  }
}

__attribute__((noinline)) static int nest(const uint8_t *data, size_t size) {
  if (size > 0 && data[0] == '(') {
    return nest(data + 1, size - 1) * 3 + share(size, 1);
  }
  return share(100, size == 0 || data[0] != '0');
}

__attribute__((noinline)) static int fill_basket(int items) {
  char basket[4000];
  memset(opaque(basket), 0xff, sizeof basket);
  return items == 0 ? 0 : fill_basket(items - 1) + *(char *)opaque(basket);
}

__attribute__((noinline)) static int read_receipt(void) {
  char *receipt = opaque(malloc(10)); // The allocation.
  free(opaque(receipt));              // The free.
  return receipt[2];                  // The use.
}

__attribute__((export_name("refund"))) int refund(int amount) {
  return amount * 2; // Never reached.
}

ENTRY {
  switch (size > 0 ? data[0] : 0) {
  case 'a':
    assert(memchr(data, '!', size) == NULL);
    assert(memchr(data, '?', size) == NULL);
    break;
  case 'd':
    return nest(data + 1, size - 1);
  case 'h':
    wait_for_stock(data);
    break;
  case 'o':
    return fill_basket(size * 20);
  case 'u':
    return read_receipt();
  }
  if (size > 100000) { // One way only.
    puts("a long order"); // Also never reached.
  }
  return 0; // The end.
}

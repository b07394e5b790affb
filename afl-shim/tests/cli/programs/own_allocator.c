// A correct allocator, whose realloc and malloc_usable_size the optimiser copies into their caller.
// The first byte of the input picks a use of it. Only 'o' and 'n' are bugs.
typedef unsigned long size_t;
extern char __heap_base;
static char *top = &__heap_base;

__attribute__((noinline)) void *malloc(size_t size) {
  char *block = top + 8;
  top = block + ((size + 7) & -8);
  while ((size_t)top > __builtin_wasm_memory_size(0) << 16) {
    if (__builtin_wasm_memory_grow(0, 1) == -1) return 0;
  }
#ifdef HEADERS
  ((size_t *)block)[-1] = size;
#endif
  return block;
}

// If it ignores the block, its callers do not pass one.
__attribute__((noinline)) void free(void *block) {
#ifdef REWIND
  __asm__ volatile("" : : "r"(block));
#else
  __asm__ volatile("");
#endif
}

#ifdef HEADERS
static size_t usable_size(volatile void *block, size_t otherwise) { return ((volatile size_t *)block)[-1]; }
#else
static size_t usable_size(volatile void *block, size_t otherwise) { return otherwise; }
#endif

// With no header to tell the old size, it copies as much as the new block holds.
static volatile char *resize(volatile char *old, size_t size) {
  volatile char *block = malloc(size);
  for (size_t i = 0; i < size && i < usable_size(old, size); i++) block[i] = old[i];
  return block;
}

__attribute__((noinline)) static void set(char *volatile *volatile variable, char *value) { *variable = value; }

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  volatile char *volatile block = malloc(8);
  switch (data[0]) {
  case 'r': return resize(block, 40)[0];
  case 's': return block[usable_size(block, 8) - 1] = 1;
  case 'f': free(malloc(16)); break;
  case 'o': return block[8] = 1;
  case 'n': block = 0; return block[4];
#ifdef REWIND
  case 'a':
    for (size_t bytes = 10; bytes < 900; bytes += 100) {
      char *start = &__heap_base + 4096;
      REWIND;
      block = malloc(bytes);
      for (size_t i = 0; i < bytes; i++) block[i] = 1;
      free(malloc(16));
      for (size_t i = 0; i < bytes; i++) {
        if (block[i] != 1) __builtin_trap();
      }
    }
#endif
  }
  return 0;
}

// A reader of archives with 16 planted bugs. An input is one record: a letter, and then its fields.

#include <assert.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// As if the function were in another source file.
#define APART __attribute__((noinline))

typedef struct {
  const uint8_t *bytes;
  size_t size, at;
} Reader;

typedef struct {
  uint32_t size, mode;
  char *name;
} Entry;

typedef struct {
  Entry *entries[4];
  uint8_t *window;
  uint32_t version, flags, position, total;
} Archive;

Archive archive;

APART _Noreturn void die(void) {
  fflush(stderr);
  abort();
}

APART _Noreturn void fatal(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("archive: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  die();
}

APART void check(int holds, const char *complaint) {
  if (!holds) fatal("%s", complaint);
}

static uint8_t next(Reader *reader) { return reader->at < reader->size ? reader->bytes[reader->at++] : 0; }

static size_t left(const Reader *reader) { return reader->size - reader->at; }

APART void read_header(Reader *reader) {
  archive.version = next(reader);
  assert(archive.version <= 3);
  archive.flags = next(reader);
  assert((archive.flags & 0xf0) == 0);
}

APART void read_index(Reader *reader) {
  uint8_t count = next(reader);
  check(count <= 4, "too many entries");
  archive.total += count;
}

APART void read_trailer(Reader *reader) {
  uint8_t sum = 0;
  while (left(reader)) sum += next(reader);
  check(sum == 0, "the checksum is wrong");
  archive.total++;
}

APART void seek_to(Reader *reader, size_t offset) {
  if (offset > reader->size) fatal("offset %zu is past the end at %zu", offset, reader->size);
  reader->at = offset;
}

APART void follow_link(Reader *reader) {
  seek_to(reader, next(reader));
  archive.position = next(reader);
}

APART void skip_padding(Reader *reader) {
  size_t padding = next(reader);
  seek_to(reader, reader->at + padding);
  archive.position += padding;
}

APART Entry *new_entry(unsigned slot) {
  Entry *entry = calloc(1, sizeof *entry);
  entry->name = malloc(16);
  return archive.entries[slot % 4] = entry;
}

APART void read_name(Reader *reader) {
  Entry *entry = new_entry(0);
  memcpy(entry->name, reader->bytes + reader->at, left(reader));
  entry->size = left(reader);
}

APART void read_comment(Reader *reader) {
  size_t length = next(reader);
  archive.window = malloc(256);
  memcpy(archive.window, reader->bytes + reader->at, length);
  archive.total += length;
}

APART void read_owner(Reader *reader) {
  size_t length = left(reader);
  char *owner = malloc(length + 1);
  memset(owner, ' ', length + 1);
  memcpy(owner, reader->bytes + reader->at, length);
  archive.window = (uint8_t *)owner;
  archive.total += strlen(owner);
}

APART void expand_runs(Reader *reader) {
  uint8_t *out = archive.window = malloc(30);
  while (left(reader)) {
    uint8_t count = next(reader), value = next(reader);
    for (unsigned i = 0; i < count; i++) *out++ = value + i * i;
  }
}

APART void drop_entry(unsigned slot) {
  free(archive.entries[slot % 4]->name);
  free(archive.entries[slot % 4]);
}

APART uint32_t size_of(unsigned slot) { return archive.entries[slot % 4]->size; }

APART void list_entry(unsigned slot) { printf("%u bytes\n", size_of(slot)); }

APART void extract_entry(unsigned slot) { archive.position += size_of(slot); }

APART void replace_entry(Reader *reader) {
  unsigned slot = next(reader);
  new_entry(slot);
  drop_entry(slot);
  if (next(reader) == 'l')
    list_entry(slot);
  else
    extract_entry(slot);
  archive.total++;
}

APART int fill_window(Reader *reader) {
  size_t size = next(reader) + 1;
  archive.window = malloc(size);
  if (left(reader) < size) {
    free(archive.window);
    return -1;
  }
  memcpy(archive.window, reader->bytes + reader->at, size);
  return 0;
}

APART void read_dictionary(Reader *reader) {
  archive.flags = fill_window(reader);
  free(archive.window);
  archive.window = NULL;
}

APART Entry *find_entry(unsigned slot) { return slot < 4 ? archive.entries[slot] : NULL; }

APART void change_mode(Reader *reader) {
  Entry *entry = find_entry(next(reader));
  entry->mode = next(reader);
}

APART uint32_t ratio(uint32_t size, uint32_t packed) { return size * 100 / packed; }

APART void print_entry_ratio(Reader *reader) {
  uint8_t size = next(reader);
  printf("%u%%\n", ratio(size, next(reader)));
}

APART void print_total_ratio(Reader *reader) { printf("in all %u%%\n", ratio(archive.total + 7, next(reader))); }

static int store(Reader *reader) { return left(reader); }

static int delta(Reader *reader) { return next(reader) - archive.position; }

int (*codecs[8])(Reader *) = {store, delta};

APART void decode(Reader *reader) { archive.total += codecs[next(reader) % 8](reader); }

APART uint32_t measure_folder(Reader *reader, size_t at) {
  char path[48];
  snprintf(path, sizeof path, "%s", at % 2 ? "odd" : "even");
  size_t child = at < reader->size ? reader->bytes[at] : 0;
  uint32_t inner = child ? measure_folder(reader, child) : 0;
  return inner + strlen(path);
}

APART void skip_chunks(Reader *reader) {
  while (reader->at < reader->size) {
    *(volatile uint32_t *)&archive.total += 1;
    reader->at += reader->bytes[reader->at];
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Reader reader = {data, size, 0};
  switch (next(&reader)) {
    case 'a':
    case 'b': read_header(&reader); break;
    case 'c': read_index(&reader); break;
    case 'd': read_trailer(&reader); break;
    case 'e': next(&reader) == 'l' ? follow_link(&reader) : skip_padding(&reader); break;
    case 'f': read_name(&reader); break;
    case 'g': read_comment(&reader); break;
    case 'h': read_owner(&reader); break;
    case 'i': expand_runs(&reader); break;
    case 'j': replace_entry(&reader); break;
    case 'k': read_dictionary(&reader); break;
    case 'l': change_mode(&reader); break;
    case 'm': next(&reader) == 'e' ? print_entry_ratio(&reader) : print_total_ratio(&reader); break;
    case 'n': decode(&reader); break;
    case 'o': archive.total = measure_folder(&reader, 1); break;
    case 'p': skip_chunks(&reader); break;
  }
  return 0;
}

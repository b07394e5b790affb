// Runs the input as SQL on a new database in memory, with no operating system beneath it.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "sqlite3.h"

static int no_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *out) { return SQLITE_CANTOPEN; }
static int no_path(sqlite3_vfs *vfs, const char *name, int size, char *out) { return SQLITE_CANTOPEN; }
static int no_time(sqlite3_vfs *vfs, double *days) { return SQLITE_ERROR; }
static int give_up(void *unused) { return 1; }

static int zeros(sqlite3_vfs *vfs, int size, char *out) {
  memset(out, 0, size);
  return size;
}

int sqlite3_os_init(void) {
  static sqlite3_vfs vfs = {
      .iVersion = 1,
      .szOsFile = 64,
      .mxPathname = 64,
      .zName = "none",
      .xOpen = no_file,
      .xFullPathname = no_path,
      .xRandomness = zeros,
      .xCurrentTime = no_time,
  };
  return sqlite3_vfs_register(&vfs, 1);
}

int sqlite3_os_end(void) { return SQLITE_OK; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  sqlite3 *db;
  sqlite3_randomness(0, NULL);
  if (sqlite3_open(":memory:", &db) == SQLITE_OK) {
    sqlite3_progress_handler(db, 10000, give_up, NULL);
    char *sql = sqlite3_mprintf("%.*s", (int)size, (const char *)data);
    sqlite3_exec(db, sql, NULL, NULL, NULL);
    sqlite3_free(sql);
  }
  sqlite3_close(db);
  return 0;
}

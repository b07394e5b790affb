// A command that uses arguments, files, the clock and randomness. Its input chooses how it ends.
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void put(const char *path, const char *mode, const char *text) {
  FILE *file = fopen(path, mode);
  fputs(text, file);
  fclose(file);
}

int main(int argc, char **argv) {
  char input[64] = {0}, back[64] = {0};
  fread(input, 1, 63, argc > 1 ? fopen(argv[1], "r") : stdin);
  printf("mkdir %d, ", mkdir("/tmp/notes", 0777));
  put("/tmp/notes/a", "w", input);
  put("/tmp/notes/a", "a", "+more");
  rename("/tmp/notes/a", "/tmp/notes/b");
  FILE *file = fopen("/tmp/notes/b", "r");
  fseek(file, 1, SEEK_SET);
  fread(back, 1, 63, file);
  struct stat status;
  stat("/tmp/notes/b", &status);
  printf("%s of %d, gone %d, ", back, (int)status.st_size, !fopen("/tmp/notes/a", "r") && errno == ENOENT);
  DIR *folder = opendir("/tmp/notes");
  for (struct dirent *entry; (entry = readdir(folder));) printf("[%s]", entry->d_name);
  unsigned random;
  getentropy(&random, sizeof random);
  sleep(100);
  printf(" %u %lld %s\n", random, (long long)time(0), getenv("MOOD"));
  fflush(stdout);

  assert(input[0] != '!');
  if (input[0] == 'h') ((volatile char *)malloc(4))[input[1] & 7] = 1;
  return input[0] == 'x';
}

// A WASI command that aborts if its standard input holds '!' anywhere.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  for (int byte; (byte = getchar()) != EOF;) {
    if (byte == '!') {
      abort();
    }
  }
  return 0;
}

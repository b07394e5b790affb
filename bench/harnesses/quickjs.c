// The input is a script, which is compiled and not run.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "quickjs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *script = calloc(size + 1, 1);
  memcpy(script, data, size);
  JSRuntime *runtime = JS_NewRuntime();
  JSContext *context = JS_NewContextRaw(runtime);
  JS_AddIntrinsicBaseObjects(context);
  JS_AddIntrinsicEval(context);
  JS_AddIntrinsicRegExpCompiler(context);
  JS_FreeValue(context, JS_Eval(context, script, size, "input", JS_EVAL_FLAG_COMPILE_ONLY));
  JS_FreeContext(context);
  JS_FreeRuntime(runtime);
  free(script);
  return 0;
}

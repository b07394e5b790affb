//! Scripts that run as the body of a function.

use rquickjs_sys as sys;

use super::context::{Context, Js, Value, c_string, engine};

impl<'js> Context<'js> {
    /// `body` keeps its lines and columns in stacks, where `name` is its file.
    pub fn compile_function(self, name: &str, parameters: &str, body: &str) -> Js<Value<'js>> {
        // The engine takes a first line of 0 to mean 1, so the head goes two lines up.
        let (name, source) = (c_string(name), format!("(function ({parameters}) {{\n\n{body}\n}})\0"));
        let mut options = sys::JSEvalOptions {
            version: sys::JS_EVAL_OPTIONS_VERSION as _,
            eval_flags: sys::JS_EVAL_TYPE_GLOBAL as _,
            filename: name.as_ptr(),
            line_num: -1,
        };
        self.checked(engine!(sys::JS_Eval2(self.raw, source.as_ptr().cast(), (source.len() - 1) as _, &mut options)))
    }
}

//! Compiles and runs scripts.

use std::mem::ManuallyDrop;

use rquickjs_sys as sys;

use super::context::{Context, Js, Value, c_string, engine, status};
use super::negative_bigints;
use super::serialize::BYTECODE;

impl<'js> Context<'js> {
    /// Runs a script, and gives the value of its last statement. `name` is its file in stacks.
    pub fn eval(self, name: &str, source: &str) -> Js<Value<'js>> {
        self.run(self.compile(name, source, sys::JS_EVAL_TYPE_GLOBAL, 1)?)
    }

    /// As [`Context::eval`] of the texts of two values, for a native function that owns nothing itself.
    pub fn eval_values(self, name: &Value<'js>, source: &Value<'js>) -> Js<Value<'js>> {
        let script = self.compile(&name.to_text()?, &source.to_text()?, sys::JS_EVAL_TYPE_GLOBAL, 1)?;
        self.owning_nothing(|| self.run(script))
    }

    /// `body` keeps its lines and columns in stacks, where `name` is its file.
    pub fn compile_function(self, name: &str, parameters: &str, body: &str) -> Js<Value<'js>> {
        // The engine takes a first line of 0 to mean 1, so the head goes two lines up.
        let source = format!("(function ({parameters}) {{\n\n{body}\n}})");
        self.run(self.compile(name, &source, sys::JS_EVAL_TYPE_GLOBAL, -1)?)
    }

    fn run(self, script: Value<'js>) -> Js<Value<'js>> {
        self.checked(engine!(sys::JS_EvalFunction(self.raw, script.into_raw())))
    }

    /// A module's imports are loaded too.
    pub(super) fn compile(self, name: &str, source: &str, kind: u32, first_line: i32) -> Js<Value<'js>> {
        if self.raw == self.outside.main.get() {
            return self.parse(name, source, kind, first_line);
        }
        let known = self.outside.bytecode.borrow().find(name, kind, source).map(|bytes| self.read(bytes, BYTECODE));
        if let Some(code) = known {
            // The engine frees a module whose imports fail.
            let code = ManuallyDrop::new(code?);
            return status(engine!(sys::JS_ResolveModule(self.raw, code.raw))).map(|_| ManuallyDrop::into_inner(code));
        }
        let code = self.parse(name, source, kind, first_line)?;
        self.outside.bytecode.borrow_mut().add(name, kind, source, code.write(BYTECODE)?);
        Ok(code)
    }

    fn parse(self, name: &str, source: &str, kind: u32, first_line: i32) -> Js<Value<'js>> {
        let (name, terminated) = (c_string(name), [&negative_bigints::mend(source), "\0"].concat());
        let mut options = sys::JSEvalOptions {
            version: sys::JS_EVAL_OPTIONS_VERSION as _,
            eval_flags: (kind | sys::JS_EVAL_FLAG_COMPILE_ONLY) as _,
            filename: name.as_ptr(),
            line_num: first_line,
        };
        self.checked(engine!(sys::JS_Eval2(self.raw, terminated.as_ptr().cast(), source.len() as _, &mut options)))
    }
}

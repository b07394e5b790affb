//! JavaScript's stack, as frames.

use std::ffi::c_int;

use rquickjs_sys as sys;
use shim_target::Frame;

use super::context::{Context, Js, Value, engine};

/// The most that the engine records.
const MOST_FRAMES: i32 = 64;

/// Reads the `stack` of an error. Native functions have no file, and are left out.
pub fn parse_frames(text: &str) -> impl Iterator<Item = Frame> {
    text.lines().filter_map(|line| parse_frame(line.strip_prefix("    at ")?))
}

fn parse_stack(text: &str) -> Vec<Frame> {
    parse_frames(text).collect()
}

/// Reads "name (file:line:column)", or "file:line:column" for a syntax error.
fn parse_frame(text: &str) -> Option<Frame> {
    let named = text.strip_suffix(')').and_then(|text| text.split_once(" ("));
    let (name, position) = named.map_or((None, text), |(name, position)| (Some(name.to_owned()), position));
    let mut fields = position.rsplitn(3, ':');
    let (column, line) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    let file = Some(fields.next()?.to_owned());
    Some(Frame { name, file, line: Some(line), column: Some(column), ..Frame::default() })
}

impl Context<'_> {
    /// Where the first exception was thrown that no `catch` has taken since.
    pub fn take_place_of_throw(self) -> Vec<Frame> {
        const TAKE_BACKTRACE: c_int = 2;
        let mut raw = sys::JS_UNDEFINED;
        engine!(sys::js_std_cmd(TAKE_BACKTRACE, self.raw, &raw mut raw));
        let stack = Some(self.own(raw)).filter(Value::is_string);
        stack.and_then(|stack| self.attempt(stack.with_text(parse_stack))).unwrap_or_default()
    }

    /// JavaScript's frames now, innermost first, whatever a script has done to `Error`.
    pub fn stack(self) -> Vec<Frame> {
        if self.is_halted() {
            return Vec::new();
        }
        let read = || -> Js<String> {
            let class = self.share(self.outside.error_class.get());
            let (limit, prepare) = (class.get("stackTraceLimit")?, class.get("prepareStackTrace")?);
            class.set("stackTraceLimit", self.int(MOST_FRAMES))?;
            class.set("prepareStackTrace", self.undefined())?;
            let error = self.checked(engine!(sys::JS_NewError(self.raw)));
            class.set("stackTraceLimit", limit)?;
            class.set("prepareStackTrace", prepare)?;
            error?.get("stack")?.to_text()
        };
        parse_stack(&self.attempt(read()).unwrap_or_default())
    }
}

impl Value<'_> {
    /// Where this error was made, innermost first. Empty for a value with no `stack`.
    pub fn error_stack(&self) -> Vec<Frame> {
        let stack = self.js.attempt(self.get("stack")).filter(Value::is_string);
        stack.and_then(|stack| self.js.attempt(stack.with_text(parse_stack))).unwrap_or_default()
    }
}

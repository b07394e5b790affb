//! What the native functions ask of `js/webassembly.js`.

use wasm_runtime::linked::Refusal;

use super::state::Host;
use crate::quickjs::{Context, ErrorKind, Js, Thrown, Value};
use crate::run_state::{self, Ending};

fn export<'js>(js: Context<'js>, name: &str) -> Js<Value<'js>> {
    js.host::<Host>().script.get().map_or_else(|| js.undefined(), |script| js.kept(script)).get(name)
}

pub fn call<'js>(js: Context<'js>, name: &str, arguments: &[Value<'js>]) -> Js<Value<'js>> {
    export(js, name)?.call(&js.undefined(), arguments)
}

/// Throws the error that the API has for a refusal.
pub fn refuse(js: Context<'_>, refusal: impl Into<Refusal>) -> Thrown {
    let (class, message) = match refusal.into() {
        Refusal::Invalid(message) => ("CompileError", message),
        Refusal::Unlinkable(message) => ("LinkError", message),
        Refusal::OutOfBounds(message) => ("RuntimeError", message),
        Refusal::TooLarge(message) => return js.throw_error(ErrorKind::Range, message),
        Refusal::Broken(error) => return run_state::end(js, Ending::Broken(error)),
    };
    let error = export(js, class).and_then(|class| class.construct(&[js.string(&message)?]));
    error.map_or_else(|thrown| thrown, |error| js.throw(error))
}

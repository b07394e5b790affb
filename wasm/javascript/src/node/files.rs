//! Native functions that read the file view.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::anyhow;

use super::host::Host;
use crate::files::{Entry, FileError};
use crate::quickjs::{Call, Context, ErrorKind, Js, Native, Thrown, Value};
use crate::run_state::{Ending, end};

pub const NATIVES: &[(&str, Native)] = &[("find", find), ("read", read), ("list", list)];

/// Ends the run, since JavaScript would take an error for the true answer.
pub fn unavailable(js: Context<'_>, reason: String) -> Thrown {
    end(js, Ending::Broken(anyhow!(reason)))
}

pub fn contents(js: Context<'_>, path: &str) -> Js<Arc<[u8]>> {
    Host::of(js).view.read(path.as_ref()).map_err(|error| match error {
        FileError::Unavailable(reason) => unavailable(js, reason),
        _ => js.throw_error(ErrorKind::Error, format!("cannot read {path}: {error}")),
    })
}

fn find(call: Call<'_>) -> Js<Value<'_>> {
    let (js, path) = (call.js, PathBuf::from(call.arg(0).to_text()?));
    let (real, entry) = match Host::of(js).view.find(&path, call.arg(1).to_bool()) {
        Ok(found) => found,
        Err(FileError::NotFound) => return js.string("ENOENT"),
        Err(FileError::NotDirectory) => return js.string("ENOTDIR"),
        Err(FileError::IsDirectory) => return js.string("EISDIR"),
        Err(FileError::TooManyLinks) => return js.string("ELOOP"),
        Err(FileError::Unavailable(reason)) => return Err(unavailable(js, reason)),
    };
    let item = js.object()?;
    let (kind, size) = match entry {
        Entry::File { size } => ("file", size),
        Entry::Directory => ("directory", 0),
        Entry::Link { target } => {
            item.set("target", js.string(&target.to_string_lossy())?)?;
            ("link", 0)
        }
    };
    item.set("kind", js.string(kind)?)?;
    item.set("size", js.number(size as f64))?;
    item.set("path", js.string(&real.to_string_lossy())?)?;
    Ok(item)
}

fn read(call: Call<'_>) -> Js<Value<'_>> {
    call.js.array_buffer(&contents(call.js, &call.arg(0).to_text()?)?)
}

/// A folder that exists only in memory has nothing here.
fn list(call: Call<'_>) -> Js<Value<'_>> {
    let js = call.js;
    let names = match Host::of(js).view.list(call.arg(0).to_text()?.as_ref()) {
        Err(FileError::Unavailable(reason)) => return Err(unavailable(js, reason)),
        names => names.unwrap_or_default(),
    };
    js.array(names.iter().map(|name| js.string(name)).collect::<Js<Vec<_>>>()?)
}

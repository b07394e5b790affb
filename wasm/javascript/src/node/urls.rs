//! Native functions that parse and change URLs.

use url::{Url, quirks};

use crate::quickjs::{Call, ErrorKind, Js, Native, Value};

pub const NATIVES: &[(&str, Native)] = &[("parseUrl", parse), ("changeUrl", change)];

fn parse(call: Call<'_>) -> Js<Value<'_>> {
    let (js, input, base) = (call.js, call.arg(0).to_text()?, call.arg(1));
    let parsed = match base.is_undefined() {
        true => Url::parse(&input),
        false => base.with_text(Url::parse)?.and_then(|base| base.join(&input)),
    };
    let Ok(url) = &parsed else { return Ok(js.undefined()) };
    let parts = [
        quirks::href(url),
        &quirks::origin(url),
        quirks::protocol(url),
        quirks::username(url),
        quirks::password(url),
        quirks::host(url),
        quirks::hostname(url),
        quirks::port(url),
        quirks::pathname(url),
        quirks::search(url),
        quirks::hash(url),
    ];
    js.array(parts.iter().map(|part| js.string(part)).collect::<Js<Vec<_>>>()?)
}

fn change(call: Call<'_>) -> Js<Value<'_>> {
    let (js, part, value) = (call.js, call.arg(1).to_text()?, call.arg(2).to_text()?);
    let url = &mut call.arg(0).with_text(Url::parse)?.map_err(|error| js.throw_error(ErrorKind::Type, error))?;
    // The standard has a setter ignore a value that it cannot use.
    match part.as_str() {
        "protocol" => quirks::set_protocol(url, &value).unwrap_or_default(),
        "username" => quirks::set_username(url, &value).unwrap_or_default(),
        "password" => quirks::set_password(url, &value).unwrap_or_default(),
        "host" => quirks::set_host(url, &value).unwrap_or_default(),
        "hostname" => quirks::set_hostname(url, &value).unwrap_or_default(),
        "port" => quirks::set_port(url, &value).unwrap_or_default(),
        "pathname" => quirks::set_pathname(url, &value),
        "search" => quirks::set_search(url, &value),
        "hash" => quirks::set_hash(url, &value),
        _ => {}
    }
    js.string(url.as_str())
}

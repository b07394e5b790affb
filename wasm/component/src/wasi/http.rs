//! The part of `wasi:http` that a handler needs to read its request and to answer. It can make no request itself.

use shim_target::Rejection;

use crate::handles::wrong_type;
use crate::stop::{ERR, Result, Stop};
use crate::value::Value;
use crate::wasi::request::{Headers, METHODS, Request, is_in_token, is_in_value};
use crate::wasi::system::{Arguments, HostFunction, Object, Stream, System};

/// The request's body is the standard input, and the response's goes to the standard output.
const REQUEST_BODY: Stream = Stream { fd: 0, offset: Some(0), appends: false };
const RESPONSE_BODY: Stream = Stream { fd: 1, offset: None, appends: false };

pub fn find(function: &str) -> Option<HostFunction> {
    Some(match function {
        "incoming-request.method" => |system, _| {
            let method = &system.request.method;
            let case = METHODS.iter().position(|known| known == method).unwrap_or(METHODS.len());
            Ok(Value::case(case, Value::String(method.clone())))
        },
        "incoming-request.path-with-query" => |system, _| Ok(some(Value::String(system.request.path.clone()))),
        "incoming-request.scheme" => |_, _| Ok(some(Value::Label("HTTP"))),
        "incoming-request.authority" => |_, _| Ok(some(Value::String("localhost".to_owned()))),
        "incoming-request.headers" => {
            |system, _| Ok(system.add(Object::Fields { headers: system.request.headers.clone(), is_mutable: false }))
        }
        "incoming-request.consume" | "outgoing-response.body" => {
            |system, args| system.give_once(args, Object::message())
        }
        "incoming-body.stream" => |system, args| system.give_once(args, Object::Input(REQUEST_BODY)),
        "outgoing-body.write" => |system, args| system.give_once(args, Object::Output(RESPONSE_BODY)),
        "[static]incoming-body.finish" => {
            |system, args| system.take(args.get(0)?).map(|_| system.add(Object::message()))
        }
        "[static]outgoing-body.finish" => |system, args| system.take(args.get(0)?).map(|_| ok(Value::NOTHING)),
        "future-trailers.subscribe" => |system, _| Ok(system.add(Object::Pollable(0))),
        "future-trailers.get" => |system, args| {
            let is_spent = std::mem::replace(system.message(args)?.2, true);
            Ok(some(if is_spent { refusal() } else { ok(ok(Value::option(None))) }))
        },
        "http-error-code" => |_, _| Ok(Value::option(None)),

        "[constructor]outgoing-response" => |system, args| match system.take(args.get(0)?)? {
            Object::Fields { headers, .. } => Ok(system.add(Object::Message { status: 200, headers, is_spent: false })),
            _ => Err(wrong_type()),
        },
        "outgoing-response.status-code" => |system, args| Ok(Value::Bits(*system.message(args)?.0)),
        "outgoing-response.set-status-code" => |system, args| {
            let status @ 100..=999 = args.number(1)? else { return Ok(refusal()) };
            *system.message(args)?.0 = status;
            Ok(ok(Value::NOTHING))
        },
        "outgoing-response.headers" => |system, args| {
            let headers = system.message(args)?.1.clone();
            Ok(system.add(Object::Fields { headers, is_mutable: false }))
        },
        "[static]response-outparam.set" => |system, args| {
            system.take(args.get(0)?)?;
            if let Value::Case(0, response) = args.get(1)? {
                let Object::Message { status, .. } = system.take(response)? else { return Err(wrong_type()) };
                system.status = Some(status);
            }
            Ok(Value::NOTHING)
        },
        _ => return find_of_fields(function),
    })
}

fn find_of_fields(function: &str) -> Option<HostFunction> {
    Some(match function {
        "[constructor]fields" => |system, _| Ok(system.add(Object::Fields { headers: Vec::new(), is_mutable: true })),
        "[static]fields.from-list" => |system, args| {
            let pairs = args.get(0)?.items().iter().map(|pair| Arguments::from(pair.items()));
            let headers =
                pairs.map(|pair| Ok(header(pair.bytes(0)?, pair.bytes(1)?))).collect::<Result<Option<_>>>()?;
            let fields = headers.map(|headers| system.add(Object::Fields { headers, is_mutable: true }));
            Ok(Value::result(fields.ok_or(Value::Label("invalid-syntax"))))
        },
        "fields.clone" => |system, args| {
            let headers = system.fields(args)?.0.clone();
            Ok(system.add(Object::Fields { headers, is_mutable: true }))
        },
        "fields.entries" => |system, args| {
            let pair = |(name, value)| Value::Items(vec![Value::String(name), Value::Bytes(value)]);
            Ok(Value::Items(system.fields(args)?.0.iter().cloned().map(pair).collect()))
        },
        "fields.get" => |system, args| system.values(args).map(Value::Items),
        "fields.has" => |system, args| Ok(Value::Bits((!system.values(args)?.is_empty()).into())),
        "fields.set" => |system, args| system.edit(args, true, args.get(2)?.items()),
        "fields.delete" => |system, args| system.edit(args, true, &[]),
        "fields.append" => |system, args| system.edit(args, false, std::slice::from_ref(args.get(2)?)),
        _ => return None,
    })
}

impl System {
    /// Gives the arguments of `handle`.
    pub fn receive(&mut self, input: &[u8]) -> Value {
        (self.request, self.status) = (Request::read(input), None);
        self.wasi.set_input(&self.request.body);
        Value::Items(vec![self.add(Object::message()), self.add(Object::message())])
    }

    /// The status of the response, once `handle` has returned.
    pub fn response(&self) -> Result<Value> {
        let message = "the handler gave an error, or no response".to_owned();
        self.status.map(Value::Bits).ok_or(Stop::Rejected(Rejection { kind: ERR, message }))
    }

    fn message(&mut self, args: Arguments<'_>) -> Result<(&mut u64, &mut Headers, &mut bool)> {
        match self.object(args.get(0)?)? {
            Object::Message { status, headers, is_spent } => Ok((status, headers, is_spent)),
            _ => Err(wrong_type()),
        }
    }

    fn give_once(&mut self, args: Arguments<'_>, part: Object) -> Result<Value> {
        Ok(if std::mem::replace(self.message(args)?.2, true) { refusal() } else { ok(self.add(part)) })
    }

    fn fields(&mut self, args: Arguments<'_>) -> Result<(&mut Headers, bool)> {
        match self.object(args.get(0)?)? {
            Object::Fields { headers, is_mutable } => Ok((headers, *is_mutable)),
            _ => Err(wrong_type()),
        }
    }

    fn values(&mut self, args: Arguments<'_>) -> Result<Vec<Value>> {
        let wanted = args.bytes(1)?;
        let named = self.fields(args)?.0.iter().filter(|(name, _)| name.as_bytes().eq_ignore_ascii_case(wanted));
        Ok(named.map(|(_, value)| Value::Bytes(value.clone())).collect())
    }

    fn edit(&mut self, args: Arguments<'_>, replaces: bool, values: &[Value]) -> Result<Value> {
        let (name, given) = (args.bytes(1)?, Arguments::from(values));
        let added = (0..values.len()).map(|index| Ok(header(name, given.bytes(index)?)));
        Ok(Value::result(match (self.fields(args)?, added.collect::<Result<Option<Headers>>>()?) {
            ((_, false), _) => Err(Value::Label("immutable")),
            ((headers, _), Some(added)) if header(name, b"").is_some() => {
                headers.retain(|(own, _)| !replaces || !own.as_bytes().eq_ignore_ascii_case(name));
                headers.extend(added);
                Ok(Value::NOTHING)
            }
            _ => Err(Value::Label("invalid-syntax")),
        }))
    }
}

/// `None` if HTTP does not allow it.
fn header(name: &[u8], value: &[u8]) -> Option<(String, Vec<u8>)> {
    let is_valid = !name.is_empty() && name.iter().copied().all(is_in_token) && value.iter().copied().all(is_in_value);
    is_valid.then(|| (String::from_utf8_lossy(name).into_owned(), value.to_vec()))
}

fn some(value: Value) -> Value {
    Value::option(Some(value))
}

fn ok(value: Value) -> Value {
    Value::result(Ok(value))
}

fn refusal() -> Value {
    Value::result(Err(Value::NOTHING))
}

//! Makes a function's arguments from an input. Every input gives valid ones.
//!
//! No value starts with its length, so a mutation that adds or removes bytes leaves the later values as they were.
//! Past its end an input reads as zeros, which mean `0`, `none`, the first case and the end of a list.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Result, bail};
use wasmparser::component_types::ResourceId;

use crate::component::{Component, Export};
use crate::types::{Kind, Type};
use crate::value::{Value, little_endian};
use crate::wasi::{METHODS, Request, SAMPLE_REQUEST};
use crate::wave::quoted;

/// UTF-8 never has this byte.
const END_OF_STRING: &[u8] = b"\xff";
/// Long enough that a file is unlikely to hold it.
const END_OF_BYTES: &[u8] = b"\xffEND\xff";
/// The char that a number which is none stands for is this number's low bits.
const CHAR_MASK: u64 = 0x7fff;

/// An export, and the way from an input to its arguments.
#[derive(Clone)]
pub struct Call {
    pub(crate) component: Rc<Component>,
    export: usize,
    /// The exports that make each resource. None needs, however indirectly, the resource that it makes.
    makers: HashMap<ResourceId, Vec<usize>>,
}

impl Call {
    /// `function` may be left out for a command, and where there is only one.
    pub fn new(component: Rc<Component>, function: Option<&str>) -> Result<Self> {
        let call = Self { export: component.find(function)?, makers: makers(&component), component };
        let name = call.export().short_name();
        match unmade(&call.export().ty.params, &call.makers).map(|resource| call.component.resource_name(resource)) {
            None => Ok(call),
            _ if call.export().is_handler() => Ok(call),
            Some(resource) => bail!("`{name}` takes the resource {resource}, which no export of the component makes"),
        }
    }

    pub fn export(&self) -> &Export {
        &self.component.exports[self.export]
    }

    /// Whether a seed file is simply the first string or list of bytes, or else the standard input.
    pub fn reads_text_or_bytes(&self) -> bool {
        self.leading().is_some() || self.export().is_handler() || self.export().ty.params.fields().is_empty()
    }

    /// An input that has something in each argument. `None` where any file does.
    pub fn sample(&self) -> Option<Vec<u8>> {
        if self.export().is_handler() {
            return Some(SAMPLE_REQUEST.to_vec());
        }
        let fields = self.export().ty.params.fields();
        let mut input = Vec::new();
        self.order().for_each(|index| self.add_sample(&fields[index].ty, &mut input));
        (fields.len() > usize::from(self.leading().is_some())).then_some(input)
    }

    /// What ends a value, where the function has several, or else a handler's methods.
    pub(crate) fn tokens(&self) -> Vec<Vec<u8>> {
        if self.export().is_handler() {
            return METHODS.map(Vec::from).into();
        }
        self.sample().map_or(Vec::new(), |_| vec![END_OF_STRING.to_vec(), END_OF_BYTES.to_vec()])
    }

    /// Each in WAVE. A handler's are the parts of its request.
    pub fn arguments_in_wave(&self, input: &[u8]) -> Vec<String> {
        if self.export().is_handler() {
            return Request::read(input).parts().iter().map(|part| quoted(text_of(part).chars(), '"')).collect();
        }
        self.component.wave_of_fields(&self.export().ty.params, &self.arguments(input))
    }

    pub(crate) fn arguments(&self, mut input: &[u8]) -> Value {
        let fields = self.export().ty.params.fields();
        let mut values = vec![Value::NOTHING; fields.len()];
        for index in self.order() {
            values[index] = match &fields[index].ty.kind {
                Kind::String if fields.len() == 1 => Value::String(text_of(input)),
                Kind::Bytes if fields.len() == 1 => Value::Bytes(input.to_vec()),
                _ => self.read(&fields[index].ty, &mut input),
            };
        }
        Value::Items(values)
    }

    /// The argument that is read first, so that a plain file is a seed for it.
    fn leading(&self) -> Option<usize> {
        self.export().ty.params.fields().iter().position(|field| matches!(field.ty.kind, Kind::String | Kind::Bytes))
    }

    fn order(&self) -> impl Iterator<Item = usize> {
        let leading = self.leading();
        leading
            .into_iter()
            .chain((0..self.export().ty.params.fields().len()).filter(move |&index| Some(index) != leading))
    }

    fn read(&self, ty: &Type, input: &mut &[u8]) -> Value {
        match &ty.kind {
            Kind::Bool => Value::Bits(number(input, 1) & 1),
            Kind::Unsigned | Kind::Signed | Kind::Float => Value::Bits(number(input, ty.size)),
            Kind::Char => match number(input, 4) {
                bits if char::from_u32(bits as u32).is_some() => Value::Bits(bits),
                bits => Value::Bits(bits & CHAR_MASK),
            },
            Kind::Flags(names) => Value::Bits(number(input, ty.size) & ((1 << names.len()) - 1)),
            Kind::String => Value::String(text_of(until(input, END_OF_STRING))),
            Kind::Bytes => Value::Bytes(until(input, END_OF_BYTES).to_vec()),
            Kind::List(element) => {
                let next = || (number(input, 1) & 1 == 1).then(|| self.read(element, input));
                Value::Items(std::iter::from_fn(next).collect())
            }
            Kind::Record(fields) => Value::Items(fields.iter().map(|field| self.read(&field.ty, input)).collect()),
            Kind::Variant(variant) => {
                let case = number(input, variant.tag_bytes) as usize % variant.cases.len();
                Value::case(case, variant.cases[case].1.as_ref().map_or(Value::NOTHING, |ty| self.read(ty, input)))
            }
            Kind::Handle { resource, .. } => {
                let makers = &self.makers[resource];
                let maker = makers[number(input, (makers.len() > 1).into()) as usize % makers.len()];
                Value::Recipe(maker, self.read(&self.component.exports[maker].ty.params, input).into())
            }
        }
    }

    fn add_sample(&self, ty: &Type, input: &mut Vec<u8>) {
        let mut add_number = |number: u64, bytes: u32| input.extend(&number.to_le_bytes()[..bytes as usize]);
        match &ty.kind {
            Kind::Bool | Kind::Unsigned | Kind::Signed | Kind::Flags(_) => add_number(1, ty.size),
            Kind::Float => add_number(0, ty.size),
            Kind::Char => add_number('a'.into(), 4),
            Kind::String => input.extend([b"text", END_OF_STRING].concat()),
            Kind::Bytes => input.extend([b"data", END_OF_BYTES].concat()),
            Kind::List(element) => {
                input.push(1);
                self.add_sample(element, input);
                input.push(0);
            }
            Kind::Record(fields) => fields.iter().for_each(|field| self.add_sample(&field.ty, input)),
            Kind::Variant(variant) => {
                let case = variant.cases.iter().position(|(_, payload)| payload.is_some()).unwrap_or(0);
                add_number(case as u64, variant.tag_bytes);
                variant.cases[case].1.iter().for_each(|ty| self.add_sample(ty, input));
            }
            Kind::Handle { resource, .. } => {
                let makers = &self.makers[resource];
                add_number(0, (makers.len() > 1).into());
                self.add_sample(&self.component.exports[makers[0]].ty.params, input);
            }
        }
    }
}

fn number(input: &mut &[u8], bytes: u32) -> u64 {
    let (own, rest) = input.split_at(input.len().min(bytes as usize));
    *input = rest;
    little_endian(own)
}

fn until<'a>(input: &mut &'a [u8], end: &[u8]) -> &'a [u8] {
    let (own, rest) = input.split_at(memchr::memmem::find(input, end).unwrap_or(input.len()));
    *input = rest.get(end.len()..).unwrap_or_default();
    own
}

/// A byte that is not UTF-8 is read as Latin-1, so that different bytes stay different letters.
fn text_of(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().copied().map(char::from));
    }
    text
}

/// Each round adds the resources that can be made from those of earlier rounds.
fn makers(component: &Component) -> HashMap<ResourceId, Vec<usize>> {
    let mut makers = HashMap::new();
    loop {
        let mut round = HashMap::<_, Vec<_>>::new();
        for (index, export) in component.exports.iter().enumerate() {
            let result = export.ty.result.as_deref();
            if let Some(made) = result.and_then(|ty| ty.as_result().map_or(Some(ty), |[ok, _]| ok))
                && let Kind::Handle { resource, .. } = made.kind
                && !makers.contains_key(&resource)
                && unmade(&export.ty.params, &makers).is_none()
            {
                round.entry(resource).or_default().push(index);
            }
        }
        if round.is_empty() {
            return makers;
        }
        makers.extend(round);
    }
}

/// A resource in `ty` that has no maker.
fn unmade(ty: &Type, makers: &HashMap<ResourceId, Vec<usize>>) -> Option<ResourceId> {
    match &ty.kind {
        Kind::Handle { resource, .. } => Some(*resource).filter(|resource| !makers.contains_key(resource)),
        Kind::List(element) => unmade(element, makers),
        Kind::Record(fields) => fields.iter().find_map(|field| unmade(&field.ty, makers)),
        Kind::Variant(variant) => variant.cases.iter().find_map(|(_, ty)| unmade(ty.as_ref()?, makers)),
        _ => None,
    }
}

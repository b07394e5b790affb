//! WIT's types, each with its layout in the canonical ABI.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use wasmparser::PrimitiveValType as Primitive;
use wasmparser::component_types::{
    ComponentDefinedType as Defined, ComponentDefinedTypeId, ComponentFuncTypeId, ComponentValType, ResourceId,
};
use wasmparser::types::TypesRef;

pub const NO_ASYNC: &str = "it is an async component (WASI 0.3), and those are not supported";

pub struct Type {
    pub kind: Kind,
    /// In memory.
    pub size: u32,
    pub align: u32,
    /// How many core values it takes as an argument.
    pub slots: usize,
}

pub enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
    Char,
    Flags(Vec<String>),
    Handle {
        resource: ResourceId,
        is_own: bool,
    },
    String,
    /// `list<u8>`.
    Bytes,
    List(Rc<Type>),
    /// A tuple is a record whose fields have empty names.
    Record(Vec<Field>),
    Variant(Variant),
}

pub struct Field {
    pub name: String,
    pub ty: Rc<Type>,
    pub offset: u32,
}

pub struct Variant {
    pub form: Form,
    pub cases: Vec<(String, Option<Rc<Type>>)>,
    pub tag_bytes: u32,
    pub payload_offset: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A variant or an enum.
    Named,
    Option,
    Result,
}

pub struct FunctionType {
    /// A record, since that is how arguments lie in memory.
    pub params: Rc<Type>,
    pub result: Option<Rc<Type>>,
}

impl Type {
    /// Empty unless it is a record.
    pub fn fields(&self) -> &[Field] {
        match &self.kind {
            Kind::Record(fields) => fields,
            _ => &[],
        }
    }

    /// The types of `ok` and `err`, if it is a result.
    pub fn as_result(&self) -> Option<[Option<&Type>; 2]> {
        match &self.kind {
            Kind::Variant(Variant { form: Form::Result, cases, .. }) => {
                Some([0, 1].map(|case| cases[case].1.as_deref()))
            }
            _ => None,
        }
    }

    fn scalar(kind: Kind, size: u32) -> Self {
        Self { kind, size, align: size, slots: 1 }
    }

    fn sequence(kind: Kind) -> Self {
        Self { kind, size: 8, align: 4, slots: 2 }
    }

    fn record(members: Vec<(String, Rc<Type>)>) -> Self {
        let (mut end, mut align, mut slots, mut fields) = (0u32, 1, 0, Vec::new());
        for (name, ty) in members {
            let offset = end.next_multiple_of(ty.align);
            (end, align, slots) = (offset + ty.size, align.max(ty.align), slots + ty.slots);
            fields.push(Field { name, ty, offset });
        }
        Self { kind: Kind::Record(fields), size: end.next_multiple_of(align), align, slots }
    }

    fn variant(form: Form, cases: Vec<(String, Option<Rc<Type>>)>) -> Self {
        let payloads = || cases.iter().filter_map(|(_, payload)| payload.as_deref());
        let tag_bytes = bytes_for_bits(usize::BITS - cases.len().saturating_sub(1).leading_zeros());
        let align = payloads().map(|ty| ty.align).fold(tag_bytes, u32::max);
        let size = (align + payloads().map(|ty| ty.size).max().unwrap_or(0)).next_multiple_of(align);
        let slots = 1 + payloads().map(|ty| ty.slots).max().unwrap_or(0);
        Self { kind: Kind::Variant(Variant { form, cases, tag_bytes, payload_offset: align }), size, align, slots }
    }

    fn primitive(primitive: Primitive) -> Result<Self> {
        Ok(match primitive {
            Primitive::Bool => Self::scalar(Kind::Bool, 1),
            Primitive::U8 => Self::scalar(Kind::Unsigned, 1),
            Primitive::U16 => Self::scalar(Kind::Unsigned, 2),
            Primitive::U32 => Self::scalar(Kind::Unsigned, 4),
            Primitive::U64 => Self::scalar(Kind::Unsigned, 8),
            Primitive::S8 => Self::scalar(Kind::Signed, 1),
            Primitive::S16 => Self::scalar(Kind::Signed, 2),
            Primitive::S32 => Self::scalar(Kind::Signed, 4),
            Primitive::S64 => Self::scalar(Kind::Signed, 8),
            Primitive::F32 => Self::scalar(Kind::Float, 4),
            Primitive::F64 => Self::scalar(Kind::Float, 8),
            Primitive::Char => Self::scalar(Kind::Char, 4),
            Primitive::String => Self::sequence(Kind::String),
            Primitive::ErrorContext => bail!(NO_ASYNC),
        })
    }
}

fn bytes_for_bits(bits: u32) -> u32 {
    bits.div_ceil(8).next_power_of_two()
}

/// Turns the validator's types into ours, each once.
#[derive(Default)]
pub struct Converter(HashMap<ComponentDefinedTypeId, Rc<Type>>);

impl Converter {
    pub fn function(&mut self, types: TypesRef<'_>, id: ComponentFuncTypeId) -> Result<Rc<FunctionType>> {
        let function = &types[id];
        ensure!(!function.async_, NO_ASYNC);
        let params = self.record(types, function.params.iter().map(|(name, ty)| (name.as_str(), *ty)))?;
        Ok(Rc::new(FunctionType { params: Rc::new(params), result: self.optional(types, function.result)? }))
    }

    fn optional(&mut self, types: TypesRef<'_>, ty: Option<ComponentValType>) -> Result<Option<Rc<Type>>> {
        ty.map(|ty| self.value(types, ty)).transpose()
    }

    fn value(&mut self, types: TypesRef<'_>, ty: ComponentValType) -> Result<Rc<Type>> {
        let id = match ty {
            ComponentValType::Primitive(primitive) => return Type::primitive(primitive).map(Rc::new),
            ComponentValType::Type(id) => id,
        };
        if !self.0.contains_key(&id) {
            let converted = self.defined(types, &types[id])?;
            self.0.insert(id, Rc::new(converted));
        }
        Ok(self.0[&id].clone())
    }

    fn defined(&mut self, types: TypesRef<'_>, defined: &Defined) -> Result<Type> {
        let handle = |resource, is_own| Type::scalar(Kind::Handle { resource, is_own }, 4);
        Ok(match defined {
            Defined::Primitive(primitive) => Type::primitive(*primitive)?,
            Defined::Record(it) => self.record(types, it.fields.iter().map(|(name, ty)| (name.as_str(), *ty)))?,
            Defined::Tuple(it) => self.record(types, it.types.iter().map(|ty| ("", *ty)))?,
            Defined::List { element, .. } => match self.value(types, *element)? {
                byte if matches!(*byte, Type { kind: Kind::Unsigned, size: 1, .. }) => Type::sequence(Kind::Bytes),
                element => Type::sequence(Kind::List(element)),
            },
            Defined::Map { key, value, .. } => {
                Type::sequence(Kind::List(Rc::new(self.record(types, [("", *key), ("", *value)])?)))
            }
            Defined::Flags(names) => {
                let kind = Kind::Flags(names.iter().map(|name| name.to_string()).collect());
                Type::scalar(kind, bytes_for_bits(names.len() as u32))
            }
            Defined::Variant(it) => {
                self.variant(types, Form::Named, it.cases.iter().map(|(name, case)| (name.as_str(), case.ty)))?
            }
            Defined::Enum(names) => self.variant(types, Form::Named, names.iter().map(|name| (name.as_str(), None)))?,
            Defined::Option { ty, .. } => self.variant(types, Form::Option, [("none", None), ("some", Some(*ty))])?,
            Defined::Result { ok, err, .. } => self.variant(types, Form::Result, [("ok", *ok), ("err", *err)])?,
            Defined::Own(id) => handle(id.resource(), true),
            Defined::Borrow(id) => handle(id.resource(), false),
            Defined::FixedLengthList { .. } => bail!("it uses lists of a fixed length, which are not supported"),
            Defined::Future { .. } | Defined::Stream { .. } => bail!(NO_ASYNC),
        })
    }

    fn record<'a>(
        &mut self,
        types: TypesRef<'_>,
        fields: impl IntoIterator<Item = (&'a str, ComponentValType)>,
    ) -> Result<Type> {
        let fields = fields.into_iter().map(|(name, ty)| Ok((name.to_owned(), self.value(types, ty)?)));
        Ok(Type::record(fields.collect::<Result<_>>()?))
    }

    fn variant<'a>(
        &mut self,
        types: TypesRef<'_>,
        form: Form,
        cases: impl IntoIterator<Item = (&'a str, Option<ComponentValType>)>,
    ) -> Result<Type> {
        let cases = cases.into_iter().map(|(name, ty)| Ok((name.to_owned(), self.optional(types, ty)?)));
        Ok(Type::variant(form, cases.collect::<Result<_>>()?))
    }
}

//! The things other than memories, tables and globals that instructions change.

use wasmparser::Operator;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Segment {
    Data(u32),
    Element(u32),
}

/// A kind of write to the garbage-collected objects of the type `ty`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ObjectWrite {
    Field { ty: u32, field: u32 },
    Element { ty: u32 },
    Range { ty: u32 },
}

impl ObjectWrite {
    pub fn of(operator: &Operator<'_>) -> Option<Self> {
        Some(match *operator {
            Operator::StructSet { struct_type_index: ty, field_index: field } => Self::Field { ty, field },
            Operator::ArraySet { array_type_index: ty } => Self::Element { ty },
            Operator::ArrayFill { array_type_index: ty }
            | Operator::ArrayCopy { array_type_index_dst: ty, .. }
            | Operator::ArrayInitData { array_type_index: ty, .. }
            | Operator::ArrayInitElem { array_type_index: ty, .. } => Self::Range { ty },
            _ => return None,
        })
    }

    pub fn object_type(self) -> u32 {
        let (Self::Field { ty, .. } | Self::Element { ty } | Self::Range { ty }) = self;
        ty
    }
}

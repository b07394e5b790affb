//! Emscripten's debug builds throw their wasm exceptions through JavaScript, only to give them a
//! stack trace. We throw them in place, which keeps every offset:
//!
//! ```wat
//! call $__throw_exception_with_stack_trace    ;; becomes: throw $__cpp_exception
//! ```

use wasmparser::{ExternalKind, Operator, TypeRef, ValType};

use crate::module::Module;

const THROWER: &str = "__throw_exception_with_stack_trace";
const TAG: &str = "__cpp_exception";
const THROW_OPCODE: u8 = 0x08;

impl Module {
    /// The module's bytes with those calls replaced, if there are any.
    pub(super) fn bytes_without_host_throws(&self) -> Option<Vec<u8>> {
        let thrower = self.imported_functions().position(|(import, signature)| {
            import.name == THROWER && signature.params() == [ValType::I32] && signature.results().is_empty()
        })?;
        let tag = self.cpp_tag()?;
        let mut bytes = None;
        for body in &self.bodies {
            let mut operators = self.code(body).get_operators_reader().ok()?;
            while !operators.eof() {
                let (operator, start) = operators.read_with_offset().ok()?;
                if operator == (Operator::Call { function_index: thrower as u32 }) {
                    let bytes = bytes.get_or_insert_with(|| self.bytes.clone());
                    write_throw(&mut bytes[start as usize..operators.original_position() as usize], tag)?;
                }
            }
        }
        bytes
    }

    fn cpp_tag(&self) -> Option<u32> {
        let mut imported = self.imports.iter().filter(|import| matches!(import.ty, TypeRef::Tag(_)));
        let exported = self.find_export(ExternalKind::Tag, TAG).map(|export| self.exports[export].index);
        exported.or_else(|| Some(imported.position(|import| import.name == TAG)? as u32))
    }
}

/// Fills all of `instruction`, by padding the tag's number. `None` if that does not fit.
fn write_throw(instruction: &mut [u8], mut tag: u32) -> Option<()> {
    instruction[0] = THROW_OPCODE;
    for byte in &mut instruction[1..] {
        *byte = tag as u8 | 0x80;
        tag >>= 7;
    }
    *instruction.last_mut()? &= 0x7f;
    (tag == 0).then_some(())
}

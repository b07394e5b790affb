//! Bytes: array buffers and their views.

use std::ptr;

use rquickjs_sys as sys;

use super::context::{Context, ErrorKind, Js, Thrown, Value, engine};

impl<'js> Context<'js> {
    pub fn array_buffer(self, bytes: &[u8]) -> Js<Value<'js>> {
        self.checked(engine!(sys::JS_NewArrayBufferCopy(self.raw, bytes.as_ptr(), bytes.len() as _)))
    }

    pub fn uint8_array(self, bytes: &[u8]) -> Js<Value<'js>> {
        self.checked(engine!(sys::JS_NewUint8ArrayCopy(self.raw, bytes.as_ptr(), bytes.len() as _)))
    }

    /// An `ArrayBuffer`, or a `SharedArrayBuffer`, over memory that the host owns. The engine's limit is 2 GiB less a byte.
    ///
    /// # Safety
    ///
    /// The memory stays valid for as long as JavaScript can reach the buffer undetached. A reset undoes a detach.
    pub unsafe fn external_buffer(self, start: *mut u8, bytes: usize, is_shared: bool) -> Js<Value<'js>> {
        self.checked(engine!(sys::JS_NewArrayBuffer(self.raw, start, bytes as _, 0, None, ptr::null_mut(), is_shared)))
    }
}

impl<'js> Value<'js> {
    /// Does nothing unless this is an `ArrayBuffer`.
    pub fn detach(&self) {
        engine!(sys::JS_DetachArrayBuffer(self.js.raw, self.raw));
    }

    /// Whether this is a `Uint8Array` or an `Int8Array`.
    pub fn is_byte_array(&self) -> bool {
        let kinds = [sys::JSTypedArrayEnum_JS_TYPED_ARRAY_UINT8, sys::JSTypedArrayEnum_JS_TYPED_ARRAY_INT8];
        kinds.contains(&(engine!(sys::JS_GetTypedArrayType(self.raw)) as _))
    }

    /// A copy of the bytes of an array buffer, a typed array or a `DataView`.
    pub fn to_bytes(&self) -> Js<Vec<u8>> {
        self.with_bytes(<[u8]>::to_vec)
    }

    /// Reads the bytes in place. `read` is `Send` so that it can hold no value, and so can run no JavaScript.
    pub fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R + Send) -> Js<R> {
        // SAFETY: no JavaScript runs meanwhile, so nothing frees or writes the bytes.
        self.byte_range().map(|bytes| read(unsafe { &*bytes }))
    }

    /// As [`Value::with_bytes`], to write them. Do not hand them to a system call: they may be write-protected.
    pub fn with_bytes_mut<R>(&self, write: impl FnOnce(&mut [u8]) -> R + Send) -> Js<R> {
        // SAFETY: no JavaScript runs meanwhile, so nothing else reaches the bytes.
        self.byte_range().map(|bytes| write(unsafe { &mut *bytes }))
    }

    /// Decodes the bytes as UTF-8, with U+FFFD for what is not, and with no copy on the way if all of it is.
    pub fn decode_utf8(&self) -> Js<Self> {
        // SAFETY: making a string runs no JavaScript, and `self` keeps the buffer alive.
        self.js.string(&String::from_utf8_lossy(unsafe { &*self.byte_range()? }))
    }

    fn byte_range(&self) -> Js<*mut [u8]> {
        let js = self.js;
        let (buffer, offset, length) = if engine!(sys::JS_GetTypedArrayType(self.raw)) >= 0 {
            let (mut offset, mut length) = (0, 0);
            let buffer =
                engine!(sys::JS_GetTypedArrayBuffer(js.raw, self.raw, &mut offset, &mut length, ptr::null_mut()));
            (js.checked(buffer)?, offset as usize, Some(length as usize))
        } else if engine!(sys::JS_IsDataView(self.raw)) {
            let (offset, length) = (self.get("byteOffset")?.to_u32()?, self.get("byteLength")?.to_u32()?);
            (self.get("buffer")?, offset as usize, Some(length as usize))
        } else {
            (self.clone(), 0, None)
        };
        let mut size = 0;
        let start = engine!(sys::JS_GetArrayBuffer(js.raw, &mut size, buffer.raw));
        if start.is_null() {
            return Err(Thrown(()));
        }
        let length = length.unwrap_or(size as usize);
        if offset + length > size as usize {
            return Err(js.throw_error(ErrorKind::Range, "the view is outside its buffer"));
        }
        Ok(ptr::slice_from_raw_parts_mut(start.wrapping_add(offset), length))
    }
}

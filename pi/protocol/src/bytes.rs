//! Reading and writing the fields of a message. Numbers are LEB128 unless said otherwise.

use arrayvec::ArrayVec;

/// Above the longest request and the longest report.
pub const MAX_PAYLOAD_BYTES: usize = 6144;

/// One encoded message.
pub type Payload = ArrayVec<u8, MAX_PAYLOAD_BYTES>;

pub(crate) fn put_number(out: &mut Payload, number: impl Into<u64>) {
    let mut rest = number.into();
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

/// Each method gives `None` if the bytes run out or the value does not fit.
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return number.try_into().ok();
            }
        }
        None
    }

    /// One of `choices`, by its position.
    pub fn choice<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        choices.get(usize::from(self.byte()?)).copied()
    }
}

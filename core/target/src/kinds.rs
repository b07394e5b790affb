//! Kinds of crash and of rejection. Each back end declares its own, as constants.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CrashKind {
    name: Name,
    signal: Signal,
}

impl CrashKind {
    /// `name` is at most 24 lower-case letters and hyphens.
    pub const fn new(name: &str, signal: Signal) -> Self {
        Self { name: Name::constant(name), signal }
    }

    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// The number of the signal that AFL++ is shown.
    pub fn signal(self) -> i32 {
        self.signal as i32
    }
}

/// The Linux signal that the same fault raises in a native program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Signal {
    IllegalInstruction = 4,
    Abort = 6,
    Arithmetic = 8,
    Segmentation = 11,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RejectionKind {
    name: Name,
    is_doubtful: bool,
}

impl RejectionKind {
    /// One that is surely no fault. `name` is as for [`CrashKind::new`].
    pub const fn certain(name: &str) -> Self {
        Self { name: Name::constant(name), is_doubtful: false }
    }

    /// One that may hide a finding, so that a campaign counts it and keeps samples.
    pub const fn doubtful(name: &str) -> Self {
        Self { name: Name::constant(name), is_doubtful: true }
    }

    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    pub fn is_doubtful(self) -> bool {
        self.is_doubtful
    }
}

/// Held inline, so that a kind can be copied, matched and sent. It is always safe in a file's name.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Name([u8; Name::MOST_BYTES]);

impl Name {
    const MOST_BYTES: usize = 24;

    const fn new(text: &str) -> Option<Self> {
        let (text, mut bytes, mut index) = (text.as_bytes(), [0; Self::MOST_BYTES], 0);
        while index < text.len() {
            if index == Self::MOST_BYTES || !matches!(text[index], b'a'..=b'z' | b'-') {
                return None;
            }
            bytes[index] = text[index];
            index += 1;
        }
        Some(Self(bytes))
    }

    const fn constant(text: &str) -> Self {
        Self::new(text).expect("a kind's name is at most 24 lower-case letters and hyphens")
    }

    fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }
}

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::new(&text).ok_or("this is no kind's name")
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.as_str().to_owned()
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(formatter)
    }
}

#[test]
fn a_kind_is_read_back_unless_its_name_could_leave_a_folder() {
    let kind = CrashKind::new("app-exit", Signal::Abort);
    let json = serde_json::to_string(&kind).unwrap();
    assert_eq!(serde_json::from_str::<CrashKind>(&json).unwrap(), kind);
    for name in ["../app-exit", "a-name-that-is-far-too-long"] {
        assert!(serde_json::from_str::<CrashKind>(&json.replace("app-exit", name)).is_err());
    }
}

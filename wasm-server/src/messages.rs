//! What client and server say. Any change to these, or to the types in them, needs a new [`VERSION`].

use std::time::Duration;

use serde::{Deserialize, Serialize};
use shim_target::{ActiveChecks, Comparison, InputShape, Outcome, Relation};

use crate::placement::Placement;

pub const MAGIC: [u8; 8] = *b"afl-shim";
pub const VERSION: u32 = 4;

/// The client's first frame, the same in every version.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub magic: [u8; 8],
    pub version: u32,
}

/// Every answer. `Err` holds the cause of a refusal in every version, and ends the connection.
pub type Reply<T> = Result<T, String>;

/// Answers the hello: what the server runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Welcome {
    pub module_name: String,
    /// As a harness file, without the module's path.
    pub harness: String,
    /// Equal for two servers whose maps and outcomes mean the same.
    pub fingerprint: u64,
    /// The seed CSV that the server was given, as an input.
    pub seed: Option<Vec<u8>>,
    pub map_size: usize,
    pub input_shape: InputShape,
    pub timeout_ms: u64,
    pub has_goal: bool,
    pub checks: ActiveChecks,
    pub adds_checks: bool,
    /// The kinds of crash that its checks would let pass.
    pub blind_spots: Vec<String>,
    /// Its options and the origin of its target, as the JSON that an output folder keeps.
    pub settings: String,
    pub origin: String,
    /// The names and sizes of the files that an output folder keeps.
    pub files: Vec<(Vec<u8>, usize)>,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Gives the client its own instance. Answered by the dictionary.
    Prepare { comparing: bool, placement: Option<Placement> },
    /// Answered by no frame, but by one byte that carries two descriptors.
    OfferMemory,
    /// The descriptors came. Not answered, and all later frames go through the memory.
    UseMemory,
    /// Its tail is the input. Answered by [`Ran`].
    Run { comparing: bool },
    /// Its tail is the input. Answered by a `Checked`.
    Check,
    /// Its tail is the input. Answered by a `Diagnosis`.
    Diagnose { limit: Option<Duration> },
    /// Answered by a tail with a piece of one of [`Welcome::files`].
    File { number: usize, start: usize },
    /// Its tail is a message of `screening::far`, and so is that of the answer.
    Search,
}

pub type Dictionary = Vec<Vec<u8>>;

/// Its tail is the counters that were hit.
#[derive(Serialize, Deserialize)]
pub struct Ran {
    pub outcome: Outcome,
    pub comparisons: Vec<(u32, OwnedComparison)>,
}

#[derive(Serialize, Deserialize)]
pub enum OwnedComparison {
    Numbers { left: u64, right: u64, bytes: u8, relation: Relation, float: bool },
    Bytes { left: Vec<u8>, right: Vec<u8> },
}

impl OwnedComparison {
    pub fn of(comparison: Comparison<'_>) -> Self {
        match comparison {
            Comparison::Numbers { left, right, bytes, relation, float } => {
                Self::Numbers { left, right, bytes, relation, float }
            }
            Comparison::Bytes { left, right } => Self::Bytes { left: left.to_vec(), right: right.to_vec() },
        }
    }

    pub fn borrowed(&self) -> Comparison<'_> {
        match *self {
            Self::Numbers { left, right, bytes, relation, float } => {
                Comparison::Numbers { left, right, bytes, relation, float }
            }
            Self::Bytes { ref left, ref right } => Comparison::Bytes { left, right },
        }
    }
}

#[cfg(test)]
mod tests {
    use shim_target::{Crash, Frame, Rejection};
    use wasm_runtime::{crashes, rejections};

    use super::*;

    fn bytes(message: impl Serialize) -> Vec<u8> {
        postcard::to_extend(&message, Vec::new()).unwrap()
    }

    #[test]
    fn the_bytes_are_those_of_version_4() {
        assert_eq!(bytes(Hello { magic: MAGIC, version: VERSION }), b"afl-shim\x04");
        assert_eq!(bytes(Reply::<()>::Err("no".into())), b"\x01\x02no");
        assert_eq!(bytes(Request::Run { comparing: true }), [3, 1]);

        let rejection = Rejection { kind: rejections::OUT_OF_MEMORY, message: "m".into() };
        assert_eq!(bytes(Outcome::Rejected(rejection)), b"\x01\x0Dout-of-memory\x01\x01m");
        let crash = Crash {
            kind: crashes::EXIT,
            message: "m".into(),
            site: 300,
            stack: vec![Frame { function: Some(7), offset: Some(9), ..Frame::default() }],
            stubs: Vec::new(),
            related: Vec::new(),
        };
        let ran = Ran { outcome: Outcome::Crash(crash.into()), comparisons: Vec::new() };
        assert_eq!(bytes(ran), b"\x02\x04exit\x01\x01m\xAC\x02\x01\x01\x07\x00\x01\x09\x00\x00\x00\x00\x00\x00\x00");
    }
}

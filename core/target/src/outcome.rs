use serde::{Deserialize, Serialize};

/// How one input ended. Text in it may come from the module: escape it before showing it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Ok,
    Rejected(Rejection),
    Crash(Box<Crash>),
    Hang,
    Goal,
}

impl Outcome {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Rejected(_) => "rejected",
            Self::Crash(_) => "crash",
            Self::Hang => "hang",
            Self::Goal => "goal",
        }
    }

    pub fn kind(&self) -> Option<&'static str> {
        match self {
            Self::Rejected(rejection) => Some(rejection.kind.name()),
            Self::Crash(crash) => Some(crash.kind.name()),
            Self::Ok | Self::Hang | Self::Goal => None,
        }
    }

    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Rejected(rejection) => Some(&rejection.message),
            Self::Crash(crash) => Some(&crash.message),
            Self::Ok | Self::Hang | Self::Goal => None,
        }
    }

    /// Whether nothing but its coverage can make such a run of interest.
    pub fn is_ordinary(&self) -> bool {
        match self {
            Self::Ok => true,
            Self::Rejected(rejection) => !rejection.kind.is_doubtful(),
            Self::Crash(_) | Self::Hang | Self::Goal => false,
        }
    }

    pub fn is_finding(&self) -> bool {
        matches!(self, Self::Crash(_) | Self::Hang)
    }
}

/// The input was turned down, which is no fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    pub kind: RejectionKind,
    /// For [`RejectionKind::UnknownImport`], exactly the import's key, `module.name`.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RejectionKind {
    /// A failed `@require`.
    Require,
    /// A non-zero exit status.
    Exit,
    /// An import whose role is `reject`.
    Import,
    /// `unreachable` straight after a stubbed import: a rejection or a crash, which the user decides.
    UnknownImport,
    /// A fault in the harness's own step.
    Harness,
    /// Our own cap on memory left no room for the harness's own data.
    OutOfMemory,
    /// An abort whose text the harness lists in `reject_messages`.
    Listed,
    /// The module had its host throw an error with this text.
    Throw,
}

impl RejectionKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Require => "require",
            Self::Exit => "exit",
            Self::Import | Self::Listed => "import",
            Self::UnknownImport => "unknown-import",
            Self::Harness => "harness",
            Self::OutOfMemory => "out-of-memory",
            Self::Throw => "throw",
        }
    }

    /// Whether this may hide a finding, so that a campaign counts it and keeps samples.
    pub fn is_doubtful(self) -> bool {
        matches!(self, Self::UnknownImport | Self::Harness | Self::OutOfMemory | Self::Listed | Self::Throw)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crash {
    pub kind: CrashKind,
    /// What the module said as it stopped, or else what happened. A source position in it reads `file:line`.
    pub message: String,
    /// With `kind`, tells one place of crashing from another. The same in every run.
    pub site: u64,
    /// Innermost first.
    pub stack: Vec<Frame>,
    /// The stubbed imports called in this run, any of which may be the true cause.
    pub stubs: Vec<String>,
    /// Earlier events that led to it.
    pub related: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// What happened to the memory in question: "allocated" or "freed".
    pub what: String,
    /// Empty if the harness did it.
    pub stack: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CrashKind {
    OutOfBounds,
    Unreachable,
    IndirectCall,
    Integer,
    Abort,
    Exception,
    /// The engine's call stack ran out.
    StackExhausted,
    /// The module's own stack, in linear memory, ran out.
    StackOverflow,
    Exit,
    /// The board stopped answering.
    Freeze,
    /// A guest changed something outside its confinement.
    Breach,
    HeapOverflow,
    UseAfterFree,
    DoubleFree,
    InvalidFree,
    NullAccess,
    /// A C++ object was used as one of a class that it is not.
    BadCast,
    /// One of clang's other checks failed.
    UndefinedBehavior,
    /// The module gave up for lack of memory.
    OutOfMemory,
}

impl CrashKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out-of-bounds",
            Self::Unreachable => "unreachable",
            Self::IndirectCall => "indirect-call",
            Self::Integer => "integer",
            Self::Abort => "abort",
            Self::Exception => "exception",
            Self::StackExhausted => "stack-exhausted",
            Self::StackOverflow => "stack-overflow",
            Self::Exit => "exit",
            Self::Freeze => "freeze",
            Self::HeapOverflow => "heap-overflow",
            Self::UseAfterFree => "use-after-free",
            Self::DoubleFree => "double-free",
            Self::InvalidFree => "invalid-free",
            Self::NullAccess => "null-access",
            Self::BadCast => "bad-cast",
            Self::UndefinedBehavior => "undefined-behavior",
            Self::Breach => "breach",
            Self::OutOfMemory => "out-of-memory",
        }
    }

    /// Whether the sanitizer reports it. An overflow of the stack may also trap by itself.
    pub fn is_sanitizers(self) -> bool {
        matches!(
            self,
            Self::HeapOverflow
                | Self::UseAfterFree
                | Self::DoubleFree
                | Self::InvalidFree
                | Self::NullAccess
                | Self::StackOverflow
        )
    }

    /// The Linux signal that the same fault raises in a native program.
    pub fn signal(self) -> i32 {
        const SIGILL: i32 = 4;
        const SIGABRT: i32 = 6;
        const SIGFPE: i32 = 8;
        const SIGSEGV: i32 = 11;
        match self {
            Self::OutOfBounds | Self::IndirectCall | Self::StackExhausted | Self::StackOverflow | Self::Breach => {
                SIGSEGV
            }
            Self::Unreachable => SIGILL,
            Self::Integer => SIGFPE,
            Self::NullAccess => SIGSEGV,
            _ => SIGABRT,
        }
    }
}

/// One call on a stack, in the terms of the original module.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: u32,
    pub name: Option<String>,
    /// Of the instruction, from the start of the module's binary.
    pub offset: u32,
}

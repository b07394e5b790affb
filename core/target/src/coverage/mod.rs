//! What a campaign's inputs reach, in terms that suit any target. A back end fills it in, and `cov` shows it.

mod behaviours;
mod code;
mod meter;
mod tally;

pub use behaviours::{Behaviour, BehaviourCoverage, Operation};
pub use code::{
    CodeCoverage, Function, Lister, ListingLine, OneWayBranch, Program, SourceBranch, SourceFile, UntakenWay,
};
pub use meter::{Coverage, CoverageMeter};
pub use tally::Tally;

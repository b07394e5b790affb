//! What we save beside afl-fuzz's own files, where a restart of afl-fuzz does not delete it.

pub mod counts;
pub mod crashes;
pub mod keeper;
pub mod names;
pub mod rejections;
#[cfg(test)]
mod tests;

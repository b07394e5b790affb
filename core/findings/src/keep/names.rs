//! The hashes in the names of saved files.

/// Tells one set of map bytes from another. They must be in order.
pub fn path_of(edges: impl Iterator<Item = u32>) -> u64 {
    fingerprint(edges.flat_map(u32::to_le_bytes))
}

/// FNV-1a. File names depend on it, so it must be the same in every release.
pub fn fingerprint(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0xCBF2_9CE4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3))
}

/// The [`path_of`] the bytes that are set in `map`.
pub fn path_of_map(map: &[u8]) -> u64 {
    path_of((0..).zip(map).filter(|(_, hits)| **hits != 0).map(|(edge, _)| edge))
}

//! The counters that a run hit, each as a little-endian `u32` index and a count.

use anyhow::{Context, Result, ensure};
use wasm_runtime::nonzero_bytes;

const HIT_BYTES: usize = 5;
/// Most of a map is zero, and is passed over this many bytes at a time.
pub const BLOCK_BYTES: usize = 64;

/// Moves the counters out of `map`, which is whole blocks long, and leaves it zero.
pub fn take(map: &mut [u8], hits: &mut Vec<u8>) {
    hits.clear();
    for (number, block) in map.as_chunks_mut::<BLOCK_BYTES>().0.iter_mut().enumerate() {
        let mut were_hit = nonzero_bytes(block);
        if were_hit == 0 {
            continue;
        }
        while were_hit != 0 {
            let place = were_hit.trailing_zeros() as usize;
            were_hit &= were_hit - 1;
            let [a, b, c, d] = ((number * BLOCK_BYTES + place) as u32).to_le_bytes();
            hits.extend_from_slice(&[a, b, c, d, block[place]]);
        }
        block.fill(0);
    }
}

pub fn put(hits: &[u8], map: &mut [u8]) -> Result<()> {
    let (hits, rest) = hits.as_chunks::<HIT_BYTES>();
    ensure!(rest.is_empty(), "the server sent part of a counter");
    for &[a, b, c, d, count] in hits {
        let counter = map.get_mut(u32::from_le_bytes([a, b, c, d]) as usize);
        *counter.context("the server sent a counter outside the map")? = count;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn exactly_the_hit_counters_cross(counters in prop::collection::btree_map(0..256_usize, 1..=255_u8, 0..200)) {
            let mut map = [0; 256];
            counters.iter().for_each(|(&index, &count)| map[index] = count);
            let (mut sent, mut received, mut hits) = (map, [0; 256], vec![9]);
            take(&mut sent, &mut hits);
            put(&hits, &mut received).unwrap();
            assert_eq!((sent, received, hits.len()), ([0; 256], map, counters.len() * HIT_BYTES));
        }
    }

    #[test]
    fn bad_counters_are_errors() {
        assert!(put(&[4, 0, 0, 0, 1], &mut [0; 4]).is_err());
        assert!(put(&[0, 0, 0, 0], &mut [0; 4]).is_err());
    }
}

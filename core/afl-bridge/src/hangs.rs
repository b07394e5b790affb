//! Saves waiting for afl-fuzz's clock on hangs that it has filed already.

use std::collections::HashMap;

/// Filing takes two runs. The rest allow for stages, such as trimming, that file nothing.
const WAITS_PER_PATH: u32 = 4;

#[derive(Default)]
pub struct RepeatedHangs {
    waits: HashMap<u64, u32>,
    last_awaited: Vec<u8>,
}

impl RepeatedHangs {
    /// Whether this hang may be passed off as an ordinary run.
    pub fn may_skip(&mut self, path: u64, input: &[u8], last_run_timed_out: bool) -> bool {
        let waits = self.waits.entry(path).or_default();
        // afl-fuzz confirms a new hang by running it again, and drops it if that run ends.
        let is_confirmation = last_run_timed_out && input == self.last_awaited;
        if *waits >= WAITS_PER_PATH && !is_confirmation {
            return true;
        }
        *waits = waits.saturating_add(1);
        input.clone_into(&mut self.last_awaited);
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_known_path_is_skipped() {
        let mut hangs = RepeatedHangs::default();
        let skips = [1, 2, 3, 4, 5].map(|input| hangs.may_skip(7, &[input], false));
        assert_eq!(skips, [false, false, false, false, true]);
        assert!(!hangs.may_skip(8, &[5], false));
    }

    #[test]
    fn a_confirming_run_is_never_skipped() {
        let mut hangs = RepeatedHangs::default();
        for input in 1..=4 {
            hangs.may_skip(7, &[input], false);
        }
        assert!(!hangs.may_skip(7, &[4], true));
        assert!(hangs.may_skip(7, &[5], true));
    }
}

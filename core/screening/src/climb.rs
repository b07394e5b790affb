//! Hill climbing for `@near`. As coverage alone, a step towards a goal is one entry among
//! hundreds. Here the closest inputs are kept apart, get half the time, and are replaced at once.

use std::collections::VecDeque;

use libafl_bolts::rands::Rand;

const LEVERS_KEPT: usize = 64;

/// Empty unless the target measures distances.
#[derive(Default)]
pub struct Climb {
    /// The closest in all distances together, and then in each one.
    leaders: Vec<Leader>,
    /// The latest bytes to have moved a distance.
    levers: VecDeque<usize>,
    is_over: bool,
}

struct Leader {
    input: Vec<u8>,
    own_distance: f64,
    rank: Rank,
}

/// The lower the better: how many distances were measured and how many are zero (both negated),
/// and the product of the others, which weighs them alike whatever their units.
type Rank = (isize, isize, f64);

/// How a mutant was made from a leader.
pub struct Step {
    from: Rank,
    /// The byte that was changed, if that is the only change and was picked blindly.
    probed: Option<usize>,
}

impl Climb {
    pub fn wants_time(&self) -> bool {
        !self.leaders.is_empty() && !self.is_over
    }

    /// From then on, the usual search finds other ways to the goal.
    pub fn end(&mut self) {
        self.is_over = true;
    }

    /// Copies a leader into `mutant`.
    pub fn pick(&self, random: &mut impl Rand, mutant: &mut Vec<u8>) -> Step {
        let leader = &self.leaders[if random.coinflip(0.5) { 0 } else { random.below_or_zero(self.leaders.len()) }];
        mutant.clone_from(&leader.input);
        Step { from: leader.rank, probed: None }
    }

    /// Changes one byte. Most larger changes ruin what has been gained.
    pub fn nudge(&self, random: &mut impl Rand, mutant: &mut [u8], step: &mut Step) {
        let lever = self.levers.get(random.below_or_zero(self.levers.len())).filter(|_| random.coinflip(0.5));
        let position = lever.copied().unwrap_or_else(|| *step.probed.insert(random.below_or_zero(mutant.len())));
        let (choice, bits) = (random.below_or_zero(3), random.next() as u8);
        if let Some(byte) = mutant.get_mut(position) {
            *byte = match choice {
                0 => *byte ^ 1 << (bits % 8),
                1 => byte.wrapping_add(bits % 33).wrapping_sub(16),
                _ => bits,
            };
        }
    }

    pub fn observe(&mut self, input: &[u8], distances: &[f64], step: Option<Step>) {
        if distances.is_empty() || distances.iter().any(|distance| distance.is_nan()) {
            return;
        }
        let zeros = distances.iter().filter(|&&distance| distance == 0.0).count();
        let product = distances.iter().filter(|&&distance| distance > 0.0).map(|distance| distance.ln()).sum();
        let rank = (-(distances.len() as isize), -(zeros as isize), product);
        if let Some(lever) = step.filter(|step| step.from != rank).and_then(|step| step.probed) {
            self.levers.truncate(LEVERS_KEPT - 1);
            self.levers.push_front(lever);
        }
        for (position, &own_distance) in [0.0].iter().chain(distances).enumerate() {
            let Some(leader) = self.leaders.get_mut(position) else {
                self.leaders.push(Leader { input: input.to_vec(), own_distance, rank });
                continue;
            };
            let (new, old) = ((own_distance, rank), (leader.own_distance, leader.rank));
            // A tie lets it wander across a plateau, but not grow or wither on the way.
            if new < old || (new == old && input.len() == leader.input.len()) {
                input.clone_into(&mut leader.input);
                (leader.own_distance, leader.rank) = new;
            }
        }
    }
}

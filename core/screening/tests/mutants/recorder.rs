//! A target that keeps each input. Its coverage never changes, so all are mutants of the seed.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use screening::{Order, Search, SearchLimits, Searcher};
use shim_target::{InputShape, Outcome, Target};

struct Recorder {
    inputs: Rc<RefCell<Vec<Vec<u8>>>>,
    shape: InputShape,
    hangs: fn(&[u8]) -> bool,
}

impl Target for Recorder {
    shim_target::without!(
        warming,
        late_loading,
        preparing,
        settling,
        screening,
        checks,
        timeout,
        comparisons,
        interrupts,
        distances,
        dictionary
    );

    fn map_size(&self) -> usize {
        16
    }

    fn run(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
        map[1] = 1;
        self.inputs.borrow_mut().push(input.to_vec());
        Ok(if (self.hangs)(input) { Outcome::Hang } else { Outcome::Ok })
    }

    fn input_shape(&self) -> InputShape {
        self.shape.clone()
    }
}

pub fn mutants_of(seed: &[u8], shape: InputShape, hangs: fn(&[u8]) -> bool) -> Vec<Vec<u8>> {
    let inputs = Rc::default();
    let limits = SearchLimits { longest_input: 1 << 13, timeout: Duration::from_secs(1) };
    let recorder = Recorder { inputs: Rc::clone(&inputs), shape, hangs };
    let mut search = Search::start(Box::new(recorder), 1, limits).unwrap();
    search.obey(Order::Learn(seed.to_vec())).unwrap();
    while search.screened() < 30_000 {
        search.obey(Order::Run(Duration::from_millis(10))).unwrap();
    }
    inputs.take()
}

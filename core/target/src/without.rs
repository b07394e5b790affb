//! The methods of a target that lacks some ability.

/// Inside `impl Target`, writes the methods for each named ability that the target lacks.
#[macro_export]
macro_rules! without {
    (preparing) => {
        fn prepare(&mut self) -> anyhow::Result<()> {
            Ok(())
        }
    };
    (settling) => {
        fn settle(&mut self, _input: &[u8]) -> anyhow::Result<()> {
            Ok(())
        }
        fn runs_when_settling(&self) -> bool {
            false
        }
    };
    (screening) => {
        fn run_screened(&mut self, input: &[u8], _seen: &$crate::SeenCoverage, map: &mut [u8]) -> anyhow::Result<$crate::Screened> {
            self.run(input, map).map($crate::Screened::Notable)
        }
    };
    (warming) => {
        fn warmed_up(&mut self, _inputs: &[&[u8]]) -> anyhow::Result<Option<Box<dyn $crate::Target>>> {
            Ok(None)
        }
    };
    (late_loading) => {
        fn code_loads(&self) -> Option<u64> {
            None
        }
    };
    (checks) => {
        fn adds_checks(&self) -> bool {
            false
        }
        fn prepare_checks(&mut self) -> anyhow::Result<()> {
            Ok(())
        }
        fn check(&mut self, _input: &[u8]) -> anyhow::Result<$crate::Checked> {
            Ok($crate::Checked::Passed)
        }
    };
    (timeout) => {
        fn set_timeout(&mut self, _timeout: std::time::Duration) {}
    };
    (comparisons) => {
        fn prepare_comparing(&mut self) -> anyhow::Result<()> {
            self.prepare()
        }
        fn run_comparing(&mut self, input: &[u8], map: &mut [u8], _sink: &mut dyn $crate::ComparisonSink) -> anyhow::Result<$crate::Outcome> {
            self.run(input, map)
        }
    };
    (interrupts) => {
        fn interrupter(&self) -> $crate::Interrupter {
            std::sync::Arc::new(|| {})
        }
    };
    (distances) => {
        fn distances(&self) -> &[f64] {
            &[]
        }
    };
    (dictionary) => {
        fn dictionary(&self) -> Vec<Vec<u8>> {
            Vec::new()
        }
    };
    (shape) => {
        fn input_shape(&self) -> $crate::InputShape {
            $crate::InputShape::Bytes
        }
    };
    ($first:ident, $($rest:ident),+ $(,)?) => {
        $crate::without!($first);
        $crate::without!($($rest),+);
    };
}

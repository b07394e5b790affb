//! What reads users' files and words takes anything without a panic.

use pi_client::diff::recording;
use pi_client::sweep::Space;
use pi_client::{armv8, inputs, logs, plot, score};
use pi_protocol::card::{Kind, Part};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use test_support::Scratch;

const HEADING: &str = r#"{"format":1,"target":"","real_board":true,"start":"zero","on_fault":"stop","core":1}"#;

fn sound_sector() -> impl Strategy<Value = Vec<u8>> {
    let data = vec(prop_oneof![Just(0), Just(8), any::<u8>()], 0..10);
    (any::<bool>(), 0..3u8, 0..3u8, 0..2u32, data).prop_map(|(is_input, index, count, entry, data)| {
        let kind = if is_input { Kind::Input } else { Kind::Report };
        Part { kind, index, count, entry, run: 1, data: &data }.encode().into()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn typed_words(text in "(0x|[0-9a-fA-Fé_ ,=+-]|\\\\x){0,20}") {
        if let Ok(bytes) = inputs::from_hex(&text) {
            prop_assert_eq!(inputs::from_hex(&inputs::to_hex(&bytes)).unwrap(), bytes);
        }
        for space in [Space::parse_range(&text), Space::parse_mask(&text)].into_iter().flatten() {
            prop_assert_eq!(space.words(space.size() - 1, 9).iter().map(armv8::status).count(), 1);
        }
    }

    #[test]
    fn scores(rows in "(((0|7|18446744073709551615|NaN),){5}\n){0,3}") {
        let folder = Scratch::default();
        let file = folder.write("score", format!("inputs,bits,mean_bits,behaviours,mean_behaviours\n{rows}"));
        if let Ok(rows) = score::read_csv(&file) {
            let svg = plot::svg(&[plot::Series { name: String::new(), rows }]).unwrap();
            prop_assert!(!svg.contains("NaN"));
        }
    }

    #[test]
    fn logs_with_sectors_in_any_order(sectors in vec(sound_sector(), 1..12)) {
        let folder = Scratch::default();
        let passed_over = logs::read(&folder.write("log", sectors.concat()), |_| Ok(())).unwrap();
        prop_assert!(passed_over <= sectors.len() as u64);
    }

    #[test]
    fn recordings(input in "[0f]{0,9}", result in "(00|01|80|f){0,12}") {
        let folder = Scratch::default();
        let line = serde_json::json!({"name": "", "input": input, "result": result});
        let (_, mut all) = recording::read(&folder.write("recording", format!("{HEADING}\n{line}"))).unwrap();
        if let Err(error) = all.next().unwrap() {
            prop_assert!(error.to_string().ends_with("line 2"));
        }
    }
}

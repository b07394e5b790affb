//! The seed CSV.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use shim_target::Scalar::{self, F32, F64, I32, I64};
use wasm_harness::typed::{check_type_names, decode, encode_csv};

const ALL: [Scalar; 4] = [I32, I64, F32, F64];

#[test]
fn numbers_are_read_as_people_type_them() {
    for (field, text, bits) in [
        (I32, "-1", 0xffff_ffff),
        (I32, "4294967295", 0xffff_ffff),
        (I32, " +0X1f\r\n", 31),
        (I32, "007", 7),
        (I64, "9007199254740993", (1 << 53) + 1),
        (I64, "-0x8000000000000000", 1 << 63),
        (F32, "3", 3f32.to_bits().into()),
        (F32, "-.5", (-0.5f32).to_bits().into()),
        (F32, "NaN", 0x7fc0_0000),
        (F64, "-Infinity", f64::NEG_INFINITY.to_bits()),
        (F64, "1E-3", 0.001f64.to_bits()),
        (F64, "0x1.8p1", 3f64.to_bits()),
        (F64, "-0", 1 << 63),
    ] {
        assert_eq!(encode_csv(&[field], text).unwrap(), u64::to_le_bytes(bits)[..field.bytes()], "{text}");
    }
    assert!(encode_csv(&[], "").unwrap().is_empty());
}

#[test]
fn a_bad_csv_names_the_cause() {
    for (csv, words) in [
        ("1,2,3", "has 3 values but the target takes 4 values (i32, i64, f32, f64)"),
        ("1;2;3;4", "separate values with commas"),
        ("1.5,2,3,4", "value 1 of the seed CSV, \"1.5\", is not a number that fits i32"),
        ("4294967296,2,3,4", "fits i32"),
        ("1,,3,4", "value 2"),
        ("1,2,1e99,4", "fits f32"),
        ("1,2,3,4 5", "value 4"),
    ] {
        let error = encode_csv(&ALL, csv).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    check_type_names(&ALL, "Int32, int64,Float32,f64").unwrap();
    assert!(check_type_names(&[I64], "Int32").unwrap_err().to_string().contains("(i32) but the target takes (i64)"));
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_shown_is_read_back(input in prop::collection::vec(prop_oneof![any::<u8>(), Just(0xff), Just(0)], 24)) {
        prop_assert_eq!(encode_csv(&ALL, &decode(&ALL, &input).join(",")).unwrap(), input);
    }

    #[test]
    fn any_text_is_refused_or_gives_a_whole_value(text in "(-|\\+|\\.|0x|nan|:|inf|e|_|9|é| ){0,6}", field in 0..4usize) {
        prop_assert!(encode_csv(&[ALL[field]], &text).ok().is_none_or(|input| input.len() == ALL[field].bytes()));
    }
}

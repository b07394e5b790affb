//! The bytes on the wire, pinned; and decoders that take anything.

use pi_protocol::frame::{self, Decoder, Header, Received};
use pi_protocol::sweep::{Verdict, Words, decode_runs, encode_runs};
use pi_protocol::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const HEADER: Header = Header { connection: 0x0403_0201, sequence: 5 };

fn framed(payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame::encode(HEADER, payload, |byte| bytes.push(byte));
    bytes
}

fn frames_in(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut decoder = Decoder::default();
    let frames = bytes.iter().filter_map(|&byte| match decoder.push(byte)? {
        Received::Frame(_, payload) => Some(payload.to_vec()),
        Received::Damaged => None,
    });
    frames.collect()
}

fn encoded(report: &Report) -> Payload {
    let mut bytes = Payload::new();
    report.encode(Start::Pattern, &mut bytes);
    bytes
}

#[test]
fn a_hello_and_a_greetings_version_never_change() {
    assert_eq!(framed(&Request::Hello.encode()), [0, 6, 1, 2, 3, 4, 5, 6, 1, 0x6, 0xd2, 0x54, 0xf2, 0]);
    assert_eq!(Reply::decode(&[0x81, 9, 0, 0xff]), Some(Reply::OtherVersion(9)));
}

/// If this fails, raise `VERSION`, and keep reading the logs and recordings of the old one.
#[test]
fn version_1_is_pinned() {
    let settings = RunSettings { start: Start::Zero, on_fault: OnFault::Stop, core: 2, log: true };
    assert_eq!(Request::Run(Run::new(settings, &[1, 2, 3, 4, 5])).encode()[..], [4, 0x17, 1, 2, 3, 4]);

    let mut report = Report::unchanged(Start::Pattern);
    (report.ending, report.exception_count) = (Ending::Strayed, 2);
    report.exception = Some(Exception { syndrome: 0x80, pc: CODE_ADDRESS + 4, address: 3 });
    report.after.x[0] = 42;
    report.after.pc += 8;
    report.trace.push(Step { slot: 0, class: None, changed: Changed(1) });
    report.trace.push(Step { slot: 7, class: Some(class::SVC), changed: Changed(0) });
    assert_eq!(encoded(&report)[..], [2, 0, 0, 2, 0x80, 1, 4, 3, 2, 0x80, 42, 32, 8, 0x01, 0xe0, 0x15, 7]);

    let start = Start::Pattern.state();
    let words = start.x.iter().chain(start.v.as_flattened());
    assert_eq!(words.fold(start.scratch, |sum, word| scramble(sum ^ word)), 17_293_952_762_474_223_630);
}

#[test]
fn the_longest_report_fits_in_a_frame() {
    let mut report = Report::unchanged(Start::Pattern);
    for word in report.after.x.iter_mut().chain(report.after.v.as_flattened_mut()) {
        *word = !*word | 1 << 63;
    }
    (report.exception, report.exception_count) = (Some(Exception { syndrome: !0, pc: !0, address: !0 }), !0);
    report.trace.extend([Step { slot: 1023, class: Some(63), changed: Changed(31) }; MAX_TRACE_STEPS]);
    let mut reply = Payload::new();
    Reply::Ran(LogStatus::Written, &encoded(&report)).encode(&mut reply);
    assert!(reply.remaining_capacity() >= 6 * 11, "the six other words need room");
    assert_eq!(frames_in(&framed(&reply)), [&reply[..]]);
}

#[test]
fn a_mask_counts_through_its_free_bits() {
    let words = Words { fixed: 0xffff_0000, free: 0x8000_0011, first: 1, count: 5 };
    assert_eq!(Vec::from_iter(words.iter()), [0x7fff_0001, 0x7fff_0010, 0x7fff_0011, 0xffff_0000, 0xffff_0001]);
    assert_eq!(Vec::from_iter(words.part(3, 9).iter()), [0xffff_0000, 0xffff_0001]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn a_frame_is_found_after_any_junk(junk in vec(any::<u8>(), 0..7000), payload in vec(any::<u8>(), 0..600)) {
        prop_assert_eq!(frames_in(&[junk, framed(&payload)].concat()), [payload]);
    }

    #[test]
    fn a_flipped_bit_never_gives_another_frame(payload in vec(0..3u8, 0..600), place: usize) {
        let mut bytes = framed(&payload);
        let index = place / 8 % bytes.len();
        bytes[index] ^= 1 << (place % 8);
        prop_assert!(frames_in(&bytes).iter().all(|frame| *frame == payload));
    }

    #[test]
    fn decoders_take_anything(bytes in vec(prop_oneof![0..6u8, 0x80..0x86u8, any::<u8>()], 0..40)) {
        if let Some(request) = Request::decode(&bytes) {
            let again = request.encode();
            prop_assert_eq!(Request::decode(&again), Some(request));
        }
        Reply::decode(&bytes);
        decode_runs(&bytes).count();
        if let Some(report) = Report::decode(Start::Pattern, &bytes) {
            prop_assert_eq!(Report::decode(Start::Pattern, &encoded(&report)), Some(report));
        }
    }

    #[test]
    fn any_state_is_rebuilt(x: [u64; 31], v: [[u64; 2]; 32], rest: [u64; 6]) {
        let [sp, pc, pstate, fpcr, fpsr, scratch] = rest;
        let after = State { x, sp, pc, pstate, fpcr, fpsr, scratch, v };
        let report = Report { after, ..Report::unchanged(Start::Pattern) };
        prop_assert_eq!(Report::decode(Start::Pattern, &encoded(&report)), Some(report));
    }

    #[test]
    fn runs_give_back_their_verdicts(ran in vec(proptest::bool::weighted(0.9), 0..300)) {
        let verdicts: Vec<_> = ran.iter().map(|&ran| if ran { Verdict::Ran } else { Verdict::Trapped }).collect();
        let mut bytes = Payload::new();
        encode_runs(verdicts.iter().copied(), &mut bytes);
        let decoded = decode_runs(&bytes).flat_map(|(verdict, count)| vec![verdict; count as usize]);
        prop_assert_eq!(Vec::from_iter(decoded), verdicts);
    }
}

//! The clocks and dates that Emscripten leaves to JavaScript. The time zone is UTC.

use wasm_wasi::LinearMemory;

use crate::guest::{Callee, Guest};
use crate::stop::Stop;

const NANOS_PER_SECOND: u64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;
const DAYS_PER_ERA: i64 = 146_097;
/// From 1 March of the year 0 to 1 January 1970.
const DAYS_BEFORE_EPOCH: i64 = 719_468;
/// JavaScript has no date further from 1970 than this.
const MAX_SECONDS: u64 = 8_640_000_000_000;
const ZONE_NAME: &[u8] = b"UTC\0";

pub fn time(guest: &mut dyn Guest, address: u32) -> Result<u64, Stop> {
    let (mut memory, imports) = guest.memory();
    let seconds = imports.wasi.read_clock(0) / NANOS_PER_SECOND;
    if address != 0 {
        memory.write(address, &(seconds as u32).to_le_bytes())?;
    }
    Ok(seconds)
}

/// Writes the seconds, and then the rest in units of `nanos`. Only builds with a 32-bit `time_t` import this.
pub fn write_now(guest: &mut dyn Guest, clock: u32, address: u32, nanos: u64) -> Result<u64, Stop> {
    let (mut memory, imports) = guest.memory();
    let now = imports.wasi.read_clock(clock);
    let words = [now / NANOS_PER_SECOND, now % NANOS_PER_SECOND / nanos].map(|word| (word as u32).to_le_bytes());
    memory.write(address, words.as_flattened())?;
    Ok(0)
}

/// The time comes as an i64, as its two halves, or as the address of its low half. Where the import
/// has a result, that is 1 for a time that is out of range.
pub fn gmtime(guest: &mut dyn Guest, import: u32, values: &[u64]) -> Result<u64, Stop> {
    let signature = guest.host().build.module.signature(import);
    let can_fail = !signature.results().is_empty();
    let seconds = match signature.params() {
        [_, _, _] => (values[0] | values[1] << 32) as i64,
        [wasmparser::ValType::I64, _] => values[0] as i64,
        _ => (guest.memory().0.read_number(values[0] as u32, 4)? as i32).into(),
    };
    if can_fail && seconds.unsigned_abs() > MAX_SECONDS {
        return Ok(1);
    }
    write_date(guest, values[values.len() - 1] as u32, seconds)?;
    Ok(0)
}

/// `addresses` are those of the offset, of the flag for summer time, and then of either two buffers
/// for the zone's names or an array of two pointers to them.
pub fn tzset(guest: &mut dyn Guest, addresses: &[u64]) -> Result<(), Stop> {
    let (numbers, names) = addresses.split_at(2);
    for &address in numbers {
        guest.memory().0.write(address as u32, &[0; 4])?;
    }
    let &[pointers] = names else {
        return names.iter().try_for_each(|&buffer| Ok(guest.memory().0.write(buffer as u32, ZONE_NAME)?));
    };
    if let Some(malloc) = guest.host().imports.bindings.runtime.malloc {
        let mut values = [ZONE_NAME.len() as u64];
        guest.call(Callee::Export(malloc), &mut values)?;
        let (name, mut memory) = (values[0] as u32, guest.memory().0);
        memory.write(name, ZONE_NAME)?;
        memory.write(pointers as u32, [name.to_le_bytes(); 2].as_flattened())?;
    }
    Ok(())
}

/// Also brings the date's fields into their ranges. Gives -1 for a date that is out of range.
pub fn mktime(guest: &mut dyn Guest, address: u32) -> Result<i64, Stop> {
    let (memory, _) = guest.memory();
    let (fields, _) = memory.read(address, 24)?.as_chunks();
    let [second, minute, hour, day, month, year] = std::array::from_fn(|at| i64::from(i32::from_le_bytes(fields[at])));
    let days = first_day(year + 1900, month) + day - 1;
    let seconds = days * SECONDS_PER_DAY + hour * 3600 + minute * 60 + second;
    if seconds.unsigned_abs() > MAX_SECONDS {
        return Ok(-1);
    }
    write_date(guest, address, seconds)?;
    Ok(seconds)
}

fn write_date(guest: &mut dyn Guest, address: u32, seconds: i64) -> Result<(), Stop> {
    let fields = date(seconds).map(|field| (field as i32).to_le_bytes());
    Ok(guest.memory().0.write(address, fields.as_flattened())?)
}

/// The fields of C's `struct tm`, up to the offset from UTC.
fn date(seconds: i64) -> [i64; 10] {
    let (days, time) = (seconds.div_euclid(SECONDS_PER_DAY), seconds.rem_euclid(SECONDS_PER_DAY));
    let mut year = 1970 + (days * 400).div_euclid(DAYS_PER_ERA) + 1;
    while first_day(year, 0) > days {
        year -= 1;
    }
    let month = (0..12).rfind(|&month| first_day(year, month) <= days).unwrap_or(0);
    let (of_month, of_year) = (days - first_day(year, month) + 1, days - first_day(year, 0));
    [time % 60, time / 60 % 60, time / 3600, of_month, month, year - 1900, (days + 4).rem_euclid(7), of_year, 0, 0]
}

/// In days since 1970. January is month 0, and a month may lie outside the year.
fn first_day(year: i64, month: i64) -> i64 {
    // Years that start in March have their leap day last.
    let (year, month) = (year + (month - 2).div_euclid(12), (month - 2).rem_euclid(12));
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    year * 365 + leap_days + (153 * month + 2) / 5 - DAYS_BEFORE_EPOCH
}

#[test]
fn dates_are_those_of_gnu_date() {
    assert_eq!(date(0), [0, 0, 0, 1, 0, 70, 4, 0, 0, 0]);
    assert_eq!(date(-1), [59, 59, 23, 31, 11, 69, 3, 364, 0, 0]);
    assert_eq!(date(951_827_696), [56, 34, 12, 29, 1, 100, 2, 59, 0, 0]);
    assert_eq!(date(4_107_542_400), [0, 0, 0, 1, 2, 200, 1, 59, 0, 0]);
    for extreme in [i64::MIN, i64::MAX] {
        assert!((1..=31).contains(&date(extreme)[3]));
    }
}

//! The clocks and dates that Emscripten leaves to JavaScript. The time zone is UTC.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use wasm_wasi::LinearMemory;

use crate::guest::{Callee, Guest};
use crate::stop::Stop;

const NANOS_PER_SECOND: u64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;
/// The calendar repeats every 400 years, weekdays too. So jiff, whose years end at 9999, only sees the first such era.
const YEARS_PER_ERA: i64 = 400;
const SECONDS_PER_ERA: i64 = 146_097 * SECONDS_PER_DAY;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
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
    let seconds = start_of_month(year + 1900, month) + (day - 1) * SECONDS_PER_DAY + hour * 3600 + minute * 60 + second;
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
    let time = EPOCH + SignedDuration::from_secs(seconds.rem_euclid(SECONDS_PER_ERA));
    let year = i64::from(time.year()) + seconds.div_euclid(SECONDS_PER_ERA) * YEARS_PER_ERA;
    let [second, minute, hour, day, month, weekday] =
        [time.second(), time.minute(), time.hour(), time.day(), time.month(), time.weekday().to_sunday_zero_offset()]
            .map(i64::from);
    [second, minute, hour, day, month - 1, year - 1900, weekday, i64::from(time.day_of_year()) - 1, 0, 0]
}

/// In seconds since 1970. January is month 0, and a month may lie outside the year.
fn start_of_month(year: i64, month: i64) -> i64 {
    let years = year + month.div_euclid(12) - i64::from(EPOCH.year());
    let (year, month) = (EPOCH.year() + years.rem_euclid(YEARS_PER_ERA) as i16, month.rem_euclid(12) as i8 + 1);
    let start = jiff::civil::datetime(year, month, 1, 0, 0, 0, 0);
    start.duration_since(EPOCH).as_secs() + years.div_euclid(YEARS_PER_ERA) * SECONDS_PER_ERA
}

#[test]
fn dates_are_those_of_gnu_date() {
    assert_eq!(date(0), [0, 0, 0, 1, 0, 70, 4, 0, 0, 0]);
    assert_eq!(date(-1), [59, 59, 23, 31, 11, 69, 3, 364, 0, 0]);
    assert_eq!(date(951_827_696), [56, 34, 12, 29, 1, 100, 2, 59, 0, 0]);
    assert_eq!(date(4_107_542_400), [0, 0, 0, 1, 2, 200, 1, 59, 0, 0]);
    // JavaScript's last date is Saturday, 13 September 275760.
    assert_eq!(date(MAX_SECONDS as i64), [0, 0, 0, 13, 8, 273_860, 6, 256, 0, 0]);
    assert_eq!(start_of_month(275_760, 8) + 12 * SECONDS_PER_DAY, MAX_SECONDS as i64);
    assert_eq!(start_of_month(1970, -1), -31 * SECONDS_PER_DAY);
    for extreme in [i64::MIN, i64::MAX] {
        assert!((1..=31).contains(&date(extreme)[3]));
    }
}

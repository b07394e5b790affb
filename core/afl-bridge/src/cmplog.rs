//! Writes a run's comparisons into AFL++'s CmpLog segment.
//!
//! The segment holds one packed header for each of 65,536 sites, and then a row of entries for
//! each. Its layout has changed three times, and only its size tells which one the tool uses.

use shim_target::{Comparison, ComparisonSink, Relation};

const SITES: usize = 1 << 16;
/// After the rows, the newest layout has a table of 32-bit site ids and one of 16-bit attributes.
const SITE_ID_BYTES: usize = 4;
const ATTRIBUTE_BYTES: usize = 2;
/// How many rows a site tries, where ids show that a row is another site's.
const ROWS_TRIED: usize = 4;

#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    header_bytes: usize,
    hits: Bits,
    /// The operands' width in bytes, less one.
    shape: Bits,
    kind: Bits,
    attribute: Bits,
    row_bytes: usize,
    numbers: Entries,
    strings: Entries,
    longest_string: usize,
    /// Where in an entry the lengths of the left and the right string go.
    string_lengths: [usize; 2],
    has_site_tables: bool,
}

/// A field of a header.
#[derive(Debug, PartialEq, Eq)]
struct Bits {
    first: u32,
    count: u32,
}

#[derive(Debug, PartialEq, Eq)]
struct Entries {
    kind: u64,
    bytes: usize,
    per_row: u64,
    /// Where the right operand goes. The left one comes first.
    right: usize,
    /// Where the entry's number goes, by which afl-fuzz pairs the entries of two runs.
    occurrence: Option<usize>,
}

impl Layout {
    pub const UP_TO_4_10: Self = Self {
        header_bytes: 8,
        hits: Bits::new(0, 24),
        shape: Bits::new(48, 5),
        kind: Bits::new(53, 2),
        attribute: Bits::new(55, 4),
        row_bytes: 1024,
        numbers: Entries { kind: 1, bytes: 32, per_row: 32, right: 8, occurrence: None },
        strings: Entries { kind: 2, bytes: 64, per_row: 8, right: 32, occurrence: None },
        longest_string: 31,
        string_lengths: [31, 63],
        has_site_tables: false,
    };

    const FROM_4_20: Self = Self {
        header_bytes: 2,
        hits: Bits::new(0, 6),
        shape: Bits::new(6, 5),
        kind: Bits::new(11, 1),
        attribute: Bits::new(12, 4),
        row_bytes: 1344,
        numbers: Entries { kind: 0, bytes: 42, per_row: 32, right: 8, occurrence: None },
        strings: Entries { kind: 1, bytes: 66, per_row: 16, right: 33, occurrence: None },
        longest_string: 32,
        string_lengths: [32, 65],
        has_site_tables: false,
    };

    const FROM_4_30: Self = Self {
        row_bytes: 2304,
        numbers: Entries { kind: 0, bytes: 72, per_row: 32, right: 32, occurrence: None },
        strings: Entries { kind: 1, bytes: 72, per_row: 16, right: 32, occurrence: None },
        string_lengths: [64, 65],
        ..Self::FROM_4_20
    };

    const AFTER_5_02: Self = Self {
        numbers: Entries { occurrence: Some(64), ..Self::FROM_4_30.numbers },
        strings: Entries { occurrence: Some(67), ..Self::FROM_4_30.strings },
        has_site_tables: true,
        ..Self::FROM_4_30
    };

    pub fn of_size(segment_bytes: usize) -> Option<&'static Self> {
        [&Self::UP_TO_4_10, &Self::FROM_4_20, &Self::FROM_4_30, &Self::AFTER_5_02]
            .into_iter()
            .find(|layout| layout.segment_bytes() == segment_bytes)
    }

    fn segment_bytes(&self) -> usize {
        let tables = if self.has_site_tables { SITE_ID_BYTES + ATTRIBUTE_BYTES } else { 0 };
        SITES * (self.header_bytes + self.row_bytes + tables)
    }
}

impl Bits {
    const fn new(first: u32, count: u32) -> Self {
        Self { first, count }
    }

    fn of(&self, header: u64) -> u64 {
        header >> self.first & ((1 << self.count) - 1)
    }

    fn holding(&self, value: u64) -> u64 {
        value << self.first
    }
}

pub struct CmpLog<'a> {
    layout: &'static Layout,
    headers: &'a mut [u8],
    rows: &'a mut [u8],
    /// Both tables are empty in the older layouts.
    site_ids: &'a mut [[u8; SITE_ID_BYTES]],
    attributes: &'a mut [[u8; ATTRIBUTE_BYTES]],
}

/// What a comparison asks, in both of AFL++'s encodings.
#[derive(Clone, Copy, Default)]
struct Attribute {
    in_header: u64,
    /// LLVM's number for the predicate, plus one. Zero means none.
    in_table: u16,
}

impl<'a> CmpLog<'a> {
    /// Gives `None` for a layout that we do not know.
    pub fn over(segment: &'a mut [u8]) -> Option<Self> {
        let layout = Layout::of_size(segment.len())?;
        let (headers, rest) = segment.split_at_mut(SITES * layout.header_bytes);
        let (rows, tables) = rest.split_at_mut(SITES * layout.row_bytes);
        let (site_ids, attributes) = tables.split_at_mut(tables.len().min(SITES * SITE_ID_BYTES));
        Some(Self {
            layout,
            headers,
            rows,
            site_ids: site_ids.as_chunks_mut().0,
            attributes: attributes.as_chunks_mut().0,
        })
    }

    /// afl-fuzz keeps the ids between the two runs that it compares, so a site has one row in both.
    fn claim_row(&mut self, site: u32) -> Option<usize> {
        let mut rows = (0..ROWS_TRIED).map(|step| (site as usize + step) % SITES);
        if !self.layout.has_site_tables {
            return rows.next();
        }
        // Zero marks a free row.
        let id = site.saturating_add(1).to_le_bytes();
        let row = rows.find(|&row| [id, [0; SITE_ID_BYTES]].contains(&self.site_ids[row]))?;
        self.site_ids[row] = id;
        Some(row)
    }

    /// Counts one more hit at `site`, and gives its entry, zeroed. Gives `None` if the row is
    /// full, or holds the other kind of entry for another site.
    fn next_entry(&mut self, site: u32, entries: &Entries, width: usize, attribute: Attribute) -> Option<&mut [u8]> {
        let layout = self.layout;
        let row = self.claim_row(site)?;
        let stored = &mut self.headers[row * layout.header_bytes..][..layout.header_bytes];
        let header = stored.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));

        let hits = layout.hits.of(header);
        let mut shape = width.checked_sub(1)? as u64;
        if hits > 0 {
            if hits >= entries.per_row || layout.kind.of(header) != entries.kind {
                return None;
            }
            shape = shape.max(layout.shape.of(header));
        }
        let header = layout.hits.holding(hits + 1)
            | layout.shape.holding(shape)
            | layout.kind.holding(entries.kind)
            | layout.attribute.holding(attribute.in_header);
        stored.copy_from_slice(&header.to_le_bytes()[..layout.header_bytes]);
        if let Some(stored) = self.attributes.get_mut(row) {
            *stored = attribute.in_table.to_le_bytes();
        }

        let start = row * layout.row_bytes + hits as usize * entries.bytes;
        let entry = &mut self.rows[start..][..entries.bytes];
        entry.fill(0);
        if let Some(occurrence) = entries.occurrence {
            entry[occurrence..][..4].copy_from_slice(&(hits as u32).to_le_bytes());
        }
        Some(entry)
    }
}

impl ComparisonSink for CmpLog<'_> {
    fn record(&mut self, site: u32, comparison: Comparison<'_>) {
        let layout = self.layout;
        match comparison {
            Comparison::Numbers { left, right, bytes, relation, float } => {
                let (width, attribute) = (usize::from(bytes.min(8)), Attribute::of(relation, float));
                if let Some(entry) = self.next_entry(site, &layout.numbers, width, attribute) {
                    entry[..8].copy_from_slice(&left.to_le_bytes());
                    entry[layout.numbers.right..][..8].copy_from_slice(&right.to_le_bytes());
                }
            }
            Comparison::Bytes { left, right } => {
                let [left, right] = [left, right].map(|side| &side[..side.len().min(layout.longest_string)]);
                let width = left.len().max(right.len());
                if let Some(entry) = self.next_entry(site, &layout.strings, width, Attribute::default()) {
                    entry[..left.len()].copy_from_slice(left);
                    entry[layout.strings.right..][..right.len()].copy_from_slice(right);
                    entry[layout.string_lengths[0]] = left.len() as u8;
                    entry[layout.string_lengths[1]] = right.len() as u8;
                }
            }
        }
    }
}

impl Attribute {
    fn of(relation: Relation, float: bool) -> Self {
        const EQUAL: u64 = 1;
        const GREATER: u64 = 2;
        const LESS: u64 = 4;
        const FLOAT: u64 = 8;
        // A relation has no sign, so these are the unsigned predicates.
        let (bits, integer_predicate, float_predicate) = match relation {
            Relation::Equal => (EQUAL, 32, 1),
            Relation::NotEqual => (0, 33, 14),
            Relation::Greater => (GREATER, 34, 2),
            Relation::GreaterOrEqual => (GREATER | EQUAL, 35, 3),
            Relation::Less => (LESS, 36, 4),
            Relation::LessOrEqual => (LESS | EQUAL, 37, 5),
        };
        match float {
            true => Self { in_header: bits | FLOAT, in_table: float_predicate + 1 },
            false => Self { in_header: bits, in_table: integer_predicate + 1 },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZES: [usize; 3] = [67_633_152, 88_211_456, 151_126_016];
    const NUMBERS: Comparison<'_> =
        Comparison::Numbers { left: 0x11, right: 0x22, bytes: 8, relation: Relation::LessOrEqual, float: true };
    const STRINGS: Comparison<'_> = Comparison::Bytes { left: b"a", right: b"bc" };

    /// The bytes that are not zero after logging these at site 1.
    fn logged(size: usize, comparisons: &[Comparison<'_>]) -> Vec<(usize, u8)> {
        let mut segment = vec![0; size];
        let mut log = CmpLog::over(&mut segment).unwrap();
        for &comparison in comparisons {
            log.record(1 + SITES as u32, comparison);
        }
        let start = segment.into_iter().take(1 << 20).enumerate();
        start.filter(|&(_, byte)| byte != 0).collect()
    }

    #[test]
    fn numbers_land_where_each_version_reads_them() {
        let [a, b, c] = SIZES.map(|size| logged(size, &[NUMBERS]));
        assert_eq!(a, [(8, 1), (14, 0xA7), (15, 0x06), (525_312, 0x11), (525_320, 0x22)]);
        assert_eq!(b, [(2, 0xC1), (3, 0xD1), (132_416, 0x11), (132_424, 0x22)]);
        assert_eq!(c, [(2, 0xC1), (3, 0xD1), (133_376, 0x11), (133_408, 0x22)]);
    }

    #[test]
    fn strings_land_where_each_version_reads_them() {
        let [a, b, c] = SIZES.map(|size| logged(size, &[STRINGS]));
        let row = |start: usize, entry: [(usize, u8); 5]| entry.map(|(at, byte)| (start + at, byte));
        assert_eq!(a[..2], [(8, 1), (14, 0x41)]);
        assert_eq!(a[2..], row(525_312, [(0, b'a'), (31, 1), (32, b'b'), (33, b'c'), (63, 2)]));
        assert_eq!(b[..2], [(2, 0x41), (3, 0x08)]);
        assert_eq!(b[2..], row(132_416, [(0, b'a'), (32, 1), (33, b'b'), (34, b'c'), (65, 2)]));
        assert_eq!(c[2..], row(133_376, [(0, b'a'), (32, b'b'), (33, b'c'), (64, 1), (65, 2)]));
    }

    #[test]
    fn a_row_takes_one_kind_until_it_is_full() {
        for size in SIZES {
            assert_eq!(logged(size, &[NUMBERS; 100]), logged(size, &[NUMBERS; 32]));
            assert_ne!(logged(size, &[NUMBERS; 31]), logged(size, &[NUMBERS; 32]));
            assert_eq!(logged(size, &[NUMBERS, STRINGS]), logged(size, &[NUMBERS]));
        }
    }

    const SIZE_AFTER_5_02: usize = 151_519_232;
    const SITE_IDS: usize = 151_126_016;
    const ATTRIBUTES: usize = 151_388_160;

    /// As `logged`, in the newest layout and at these sites, with the tables that follow the rows.
    fn logged_after_5_02(comparisons: &[(u32, Comparison<'_>)]) -> Vec<(usize, u8)> {
        let mut segment = vec![0; SIZE_AFTER_5_02];
        let mut log = CmpLog::over(&mut segment).unwrap();
        for &(site, comparison) in comparisons {
            log.record(site, comparison);
        }
        let places = (0..1 << 20).chain(SITE_IDS..SIZE_AFTER_5_02);
        places.map(|at| (at, segment[at])).filter(|&(_, byte)| byte != 0).collect()
    }

    #[test]
    fn after_5_02_numbers_have_an_occurrence_a_site_id_and_a_predicate() {
        let header = [(2, 0xC2), (3, 0xD1)].as_slice();
        let entries = &[(133_376, 0x11), (133_408, 0x22), (133_448, 0x11), (133_480, 0x22), (133_512, 1)];
        let tables = &[(SITE_IDS + 4, 2), (ATTRIBUTES + 2, 6)];
        assert_eq!(logged_after_5_02(&[(1, NUMBERS); 2]), [header, entries, tables].concat());

        let equal = Comparison::Numbers { left: 0, right: 0, bytes: 4, relation: Relation::Equal, float: false };
        assert_eq!(logged_after_5_02(&[(0, equal)]), [(0, 0xC1), (1, 0x10), (SITE_IDS, 1), (ATTRIBUTES, 33)]);
    }

    #[test]
    fn after_5_02_strings_have_an_occurrence_and_a_site_id() {
        let entry =
            |start: usize| [(0, b'a'), (32, b'b'), (33, b'c'), (64, 1), (65, 2)].map(|(at, byte)| (start + at, byte));
        let expected =
            [&[(2, 0x42), (3, 0x08)][..], &entry(133_376), &entry(133_448), &[(133_515, 1), (SITE_IDS + 4, 2)]];
        assert_eq!(logged_after_5_02(&[(1, STRINGS); 2]), expected.concat());
    }

    #[test]
    fn after_5_02_sites_that_collide_get_a_row_each() {
        let logged = logged_after_5_02(&[(1, NUMBERS), (1 + SITES as u32, NUMBERS), (1, NUMBERS)]);
        assert_eq!(logged[..4], [(2, 0xC2), (3, 0xD1), (4, 0xC1), (5, 0xD1)]);
        let ids: Vec<_> = logged.into_iter().filter(|(at, _)| (SITE_IDS..ATTRIBUTES).contains(at)).collect();
        assert_eq!(ids, [(SITE_IDS + 4, 2), (SITE_IDS + 8, 2), (SITE_IDS + 10, 1)]);
    }

    #[test]
    fn an_unknown_layout_is_left_alone() {
        assert!(CmpLog::over(&mut [0; 4096]).is_none());
    }
}

//! Finds in a package's `.d.ts` files where a function could take the input, and what else it needs.
//!
//! It only matches names and brackets. Every result is tried on the seeds, so a wrong one costs one run.

use crate::inspect::package::draft::{ARRAY_BUFFER, BYTES, TEXT};

const MOST_SIGNATURES: usize = 6;
const MOST_ARGUMENT_LISTS: usize = 8;
/// Of aliases and fields, which may refer to themselves.
const DEEPEST_TYPE: usize = 4;
const BYTE_TYPES: [&str; 6] = ["Uint8Array", "Buffer", "BufferSource", "ArrayBufferView", "ArrayLike", "TypedArray"];

pub struct Declarations(String);

/// A parameter, or a field of an object.
struct Slot<'a> {
    name: &'a str,
    ty: &'a str,
    is_optional: bool,
}

impl Declarations {
    pub fn new(mut text: &str) -> Self {
        let mut code = String::new();
        while let Some(start) = text.find('/') {
            let (before, rest) = text.split_at(start);
            code += before;
            text = match rest.as_bytes().get(1) {
                Some(b'*') => rest.split_once("*/").map_or("", |(_, after)| after),
                Some(b'/') if !before.ends_with(':') => &rest[rest.find('\n').unwrap_or(rest.len())..],
                _ => {
                    code.push('/');
                    &rest[1..]
                }
            };
        }
        Self(code + text)
    }

    /// Argument lists, each with the input in one place. Empty if nothing by this name can take it.
    pub fn argument_lists(&self, name: &str, is_class: bool) -> Vec<String> {
        let mut lists = Vec::new();
        for parameters in self.signatures(name, is_class) {
            let needed = parameters.iter().rposition(|slot| !slot.is_optional).map_or(1, |last| last + 1);
            for values in self.fillings(&parameters[..needed.min(parameters.len())], 0) {
                let list = values.join(", ");
                if !lists.contains(&list) {
                    lists.push(list);
                }
            }
        }
        lists.truncate(MOST_ARGUMENT_LISTS);
        lists
    }

    /// Options for a function that starts the package, if it takes its module in one.
    pub fn options_with_module(&self, name: &str, module: &str) -> Option<String> {
        self.signatures(name, false).iter().flatten().find_map(|parameter| {
            let fields = self.fields(parameter.ty)?;
            let holder = fields.iter().find(|field| field.ty.contains("WebAssembly.Module"))?;
            let workers =
                fields.iter().filter(|field| field.ty == "boolean" && field.name.to_lowercase().contains("worker"));
            let without_workers: String = workers.map(|field| format!(", {}: false", field.name)).collect();
            Some(format!("{{ {}: {module}{without_workers} }}", holder.name))
        })
    }

    fn signatures(&self, name: &str, is_class: bool) -> Vec<Vec<Slot<'_>>> {
        let starts: Vec<&str> = if is_class {
            let bodies = after_word(&self.0, name).filter_map(|rest| {
                let (head, _) = rest.split_once('{').filter(|(head, _)| !head.contains([';', ')', ',', '}']))?;
                enclosed(&rest[head.len()..])
            });
            bodies.flat_map(|body| after_word(body, "constructor").chain(after_word(body, "new"))).collect()
        } else {
            after_word(&self.0, name).collect()
        };
        let parameters = starts.into_iter().filter_map(|rest| {
            let rest = rest.trim_start_matches(['?', ':', ' ']);
            let generics = if rest.starts_with('<') { enclosed(rest)?.len() + 2 } else { 0 };
            enclosed(Some(&rest[generics..]).filter(|rest| rest.starts_with('('))?)
        });
        parameters.take(MOST_SIGNATURES).map(|list| slots(list, &[','])).collect()
    }

    /// Each way to give all slots a value, with the input in one of them.
    fn fillings(&self, slots: &[Slot<'_>], depth: usize) -> Vec<Vec<String>> {
        let others: Vec<_> = slots.iter().map(|slot| self.filler(slot.name, slot.ty, depth)).collect();
        let mut fillings = Vec::new();
        for (position, slot) in slots.iter().enumerate() {
            for holder in self.holders(slot.ty, depth) {
                let mut values = others.clone();
                values[position] = holder;
                fillings.push(values);
            }
        }
        fillings
    }

    /// Expressions of this type that hold the input.
    fn holders(&self, ty: &str, depth: usize) -> Vec<String> {
        let of_one = |ty: &str| match type_name(ty) {
            _ if depth > DEEPEST_TYPE => Vec::new(),
            _ if let Some(item) = ty.strip_suffix("[]") => {
                self.holders(item, depth + 1).iter().map(|item| format!("[{item}]")).collect()
            }
            "string" => vec![TEXT.to_owned()],
            "any" | "unknown" | "EmbindString" => vec![TEXT.to_owned(), BYTES.to_owned()],
            "ArrayBuffer" | "ArrayBufferLike" => vec![ARRAY_BUFFER.to_owned()],
            name if BYTE_TYPES.contains(&name) => vec![BYTES.to_owned()],
            _ if let Some(fields) = self.required_fields(ty) => {
                self.fillings(&fields, depth + 1).into_iter().map(|values| object(&fields, values)).collect()
            }
            name => self.alias(name).map(|ty| self.holders(ty, depth + 1)).unwrap_or_default(),
        };
        split(ty, &['|']).into_iter().flat_map(of_one).collect()
    }

    /// A harmless value of this type.
    fn filler(&self, name: &str, ty: &str, depth: usize) -> String {
        let ty = split(ty, &['|']).first().copied().unwrap_or_default();
        let names_a_file = ["file", "path", "name"].iter().any(|word| name.to_lowercase().contains(word));
        match type_name(ty) {
            _ if ty.starts_with(['"', '\'']) && is_plain_literal(ty) => ty,
            _ if ty.ends_with("[]") => "[]",
            _ if ty.starts_with('(') => "() => {}",
            "string" if names_a_file => "'input'",
            "string" => "''",
            "number" => "0",
            "boolean" => "false",
            name if BYTE_TYPES.contains(&name) => "new Uint8Array()",
            _ if depth > DEEPEST_TYPE => "{}",
            _ if let Some(fields) = self.required_fields(ty) => {
                let values = fields.iter().map(|field| self.filler(field.name, field.ty, depth + 1));
                return object(&fields, values.collect());
            }
            alias => return self.alias(alias).map_or("{}".to_owned(), |ty| self.filler(name, ty, depth + 1)),
        }
        .to_owned()
    }

    fn required_fields<'a>(&'a self, ty: &'a str) -> Option<Vec<Slot<'a>>> {
        let is_required = |field: &Slot<'_>| !field.is_optional && field.name.chars().all(is_in_word);
        Some(self.fields(ty)?.into_iter().filter(is_required).collect())
    }

    fn fields<'a>(&'a self, ty: &'a str) -> Option<Vec<Slot<'a>>> {
        let start = match ty.starts_with('{') {
            true => ty,
            false => self.definition("interface", type_name(ty)).and_then(|rest| rest.get(rest.find('{')?..))?,
        };
        Some(slots(enclosed(start)?, &[',', ';', '\n']))
    }

    fn alias(&self, name: &str) -> Option<&str> {
        let (_, rest) = self.definition("type", name)?.split_once('=')?;
        split(&rest[..rest.floor_char_boundary(4096)], &[';']).first().copied()
    }

    /// What follows `keyword name`.
    fn definition(&self, keyword: &str, name: &str) -> Option<&str> {
        after_word(&self.0, &format!("{keyword} {name}")).next().filter(|_| !name.is_empty())
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

/// Text from a package gets into a harness only where it cannot be code.
fn is_plain_literal(text: &str) -> bool {
    let inside = text.get(1..text.len() - 1).filter(|_| text.ends_with(&text[..1]));
    inside.is_some_and(|inside| inside.chars().all(|letter| is_in_word(letter) || "-./ ".contains(letter)))
}

/// As in `Uint8Array` for `readonly Uint8Array<ArrayBuffer>`.
fn type_name(ty: &str) -> &str {
    ty.trim_start_matches("readonly ").split(|letter| !is_in_word(letter)).next().unwrap_or_default()
}

fn object(fields: &[Slot<'_>], values: Vec<String>) -> String {
    let pairs: Vec<_> = fields.iter().zip(values).map(|(field, value)| format!("{}: {value}", field.name)).collect();
    if pairs.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", pairs.join(", ")) }
}

/// The text after each place where `word` stands by itself.
fn after_word<'a>(text: &'a str, word: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let (starts, length) = (memchr::memmem::find_iter(text.as_bytes(), word).into_owned(), word.len());
    let starts = starts.filter(move |&start| length > 0 && !text[..start].ends_with(is_in_word));
    starts.map(move |start| &text[start + length..]).filter(|rest| !rest.starts_with(is_in_word))
}

/// Each letter with its position, and how many brackets are open after it.
fn with_depths(text: &str) -> impl Iterator<Item = (usize, char, i32)> {
    text.char_indices().scan(0, move |depth, (at, letter)| {
        match letter {
            '(' | '[' | '{' | '<' => *depth += 1,
            '>' if text[..at].ends_with('=') => {}
            ')' | ']' | '}' | '>' => *depth -= 1,
            _ => {}
        }
        Some((at, letter, *depth))
    })
}

/// What is inside the bracket with which `text` starts.
fn enclosed(text: &str) -> Option<&str> {
    with_depths(text).find(|&(_, _, depth)| depth == 0).and_then(|(end, ..)| text.get(1..end))
}

/// The parts that are not blank, between the separators outside brackets.
fn split<'a>(text: &'a str, separators: &[char]) -> Vec<&'a str> {
    let ends = with_depths(text).filter(|(_, letter, depth)| *depth == 0 && separators.contains(letter));
    let mut start = 0;
    let parts =
        ends.map(|(at, ..)| at).chain([text.len()]).map(|end| &text[std::mem::replace(&mut start, end + 1)..end]);
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

fn slots<'a>(list: &'a str, separators: &[char]) -> Vec<Slot<'a>> {
    let slot = |text: &'a str| {
        let name = *split(text, &[':']).first()?;
        let ty = text.get(name.len()..)?.trim_start().strip_prefix(':').map_or("any", str::trim);
        let is_optional = name.ends_with('?') || name.starts_with("...");
        Some(Slot { name: name.trim_start_matches("readonly ").trim_end_matches('?'), ty, is_optional })
    };
    split(list, separators).into_iter().filter_map(slot).filter(|slot| slot.name != "this").collect()
}

#[test]
fn the_input_goes_wherever_its_type_fits() {
    let declarations = Declarations::new(
        "/** Not this: shrink(a: string) */
         type Source = string | Uint8Array<ArrayBuffer>;
         interface Job<T> { path: string; code: Buffer, mode: 'fast' | 'small'; done?: (size: number) => void }
         export function shrink<T>(job: Job<T>, verbose?: boolean): void; // Nor this: shrink(b: string)
         export const read: (source: Source, limit: number) => void;
         export class Matcher extends Base { constructor(patterns: string[]); size(unit: number): number }",
    );
    let lists = |name, is_class| declarations.argument_lists(name, is_class);
    assert_eq!(
        lists("shrink", false),
        [
            "{ path: data.toString(), code: new Uint8Array(), mode: 'fast' }",
            "{ path: 'input', code: data, mode: 'fast' }"
        ]
    );
    assert_eq!(lists("read", false), ["data.toString(), 0", "data, 0"]);
    assert_eq!(lists("Matcher", true), ["[data.toString()]"]);
    assert!(lists("size", false).is_empty());
}

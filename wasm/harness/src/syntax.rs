//! Parses one step: `[NAME[, NAME] =] EXPRESSION`.

use shim_target::Scalar;

use crate::typed;
use crate::value::{Operator, Value};

/// Of parentheses, calls and operators together, which all deepen the tree.
const MAX_DEPTH: usize = 200;

/// A fault at a byte of the step's text.
#[derive(Debug)]
pub struct Fault {
    pub at: usize,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Fault>;

pub fn fault<T>(at: usize, message: impl Into<String>) -> Result<T> {
    Err(Fault { at, message: message.into() })
}

pub struct Statement {
    pub names: Vec<String>,
    pub expression: Expression,
}

pub struct Expression {
    pub at: usize,
    pub kind: Kind,
}

pub enum Kind {
    Number(Value),
    String(Vec<u8>),
    Name(String),
    Call(String, Vec<Expression>),
    /// `@name`, with no arguments if it has no parentheses.
    Builtin(String, Vec<Expression>),
    Negate(Box<Expression>),
    Binary(Operator, Box<[Expression; 2]>),
}

/// With C's precedence, and each before any that it starts with.
const OPERATORS: [(&str, Operator, u8); 15] = [
    ("<<", Operator::ShiftLeft, 5),
    (">>", Operator::ShiftRight, 5),
    ("<=", Operator::LessOrEqual, 4),
    (">=", Operator::GreaterOrEqual, 4),
    ("==", Operator::Equal, 3),
    ("!=", Operator::NotEqual, 3),
    ("*", Operator::Multiply, 7),
    ("/", Operator::Divide, 7),
    ("%", Operator::Remainder, 7),
    ("+", Operator::Add, 6),
    ("-", Operator::Subtract, 6),
    ("<", Operator::Less, 4),
    (">", Operator::Greater, 4),
    ("&", Operator::And, 2),
    ("|", Operator::Or, 1),
];

pub fn parse(text: &str) -> Result<Statement> {
    let mut parser = Parser { text, at: 0, depth: 0 };
    let names = parser.assigned_names().unwrap_or_else(|| {
        parser.at = 0;
        Vec::new()
    });
    let expression = parser.expression(0)?;
    if parser.peek().is_some() {
        return parser.expected("an operator or the end of the step");
    }
    Ok(Statement { names, expression })
}

/// A name as it must be written in a step.
pub fn quoted(name: &str) -> String {
    if name.starts_with(starts_name) && name.chars().all(continues_name) {
        name.to_owned()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}

fn starts_name(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_' || c == '$'
}

fn continues_name(c: char) -> bool {
    starts_name(c) || c.is_ascii_digit() || c == '.'
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// The next character that is not white space.
    fn peek(&mut self) -> Option<char> {
        self.take_while(char::is_whitespace);
        self.rest().chars().next()
    }

    fn take_while(&mut self, is_part: impl FnMut(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.len() - rest.trim_start_matches(is_part).len();
        self.at += length;
        &rest[..length]
    }

    fn eat(&mut self, symbol: char) -> bool {
        let is_next = self.peek() == Some(symbol);
        self.at += usize::from(is_next);
        is_next
    }

    fn expected<T>(&mut self, what: &str) -> Result<T> {
        let found = self.peek().map_or("the end of the step".to_owned(), |c| format!("{c:?}"));
        fault(self.at, format!("expected {what}, but found {found}"))
    }

    fn assigned_names(&mut self) -> Option<Vec<String>> {
        let mut names = vec![self.name().ok()?];
        while self.eat(',') {
            names.push(self.name().ok()?);
        }
        (self.eat('=') && !self.rest().starts_with('=')).then_some(names)
    }

    fn name(&mut self) -> Result<String> {
        if self.peek().is_some_and(starts_name) {
            return Ok(self.take_while(continues_name).to_owned());
        }
        let start = self.at;
        let mut pieces = Vec::new();
        // Two backticks in a row stand for one.
        while self.rest().starts_with('`') {
            self.at += 1;
            pieces.push(self.take_while(|c| c != '`'));
            if !self.eat('`') {
                return fault(start, "this backtick is never closed");
            }
        }
        if pieces.is_empty() { self.expected("a name") } else { Ok(pieces.join("`")) }
    }

    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return fault(self.at, format!("the step nests more than {MAX_DEPTH} deep; split it"));
        }
        Ok(())
    }

    /// Takes the operators that bind more tightly than `precedence`.
    fn expression(&mut self, precedence: u8) -> Result<Expression> {
        let outer_depth = self.depth;
        self.deepen()?;
        let mut left = self.operand()?;
        loop {
            self.peek();
            let next = OPERATORS.iter().find(|(symbol, ..)| self.rest().starts_with(symbol));
            let Some(&(symbol, operator, binding)) = next.filter(|&&(.., binding)| binding > precedence) else {
                self.depth = outer_depth;
                return Ok(left);
            };
            let at = self.at;
            self.at += symbol.len();
            self.deepen()?;
            left = Expression { at, kind: Kind::Binary(operator, Box::new([left, self.expression(binding)?])) };
        }
    }

    fn operand(&mut self) -> Result<Expression> {
        let next = self.peek();
        let at = self.at;
        let kind = match next {
            _ if self.eat('(') => {
                let inner = self.expression(0)?;
                return if self.eat(')') { Ok(inner) } else { self.expected("`)`") };
            }
            _ if self.eat('-') => Kind::Negate(Box::new(self.expression(u8::MAX)?)),
            _ if self.eat('@') => {
                let name = self.take_while(continues_name).to_owned();
                Kind::Builtin(name, self.arguments()?.unwrap_or_default())
            }
            Some('"') => Kind::String(self.string()?),
            Some('0'..='9' | '.') => Kind::Number(self.number()?),
            Some(c) if starts_name(c) || c == '`' => match (self.name()?, self.arguments()?) {
                (name, Some(arguments)) => Kind::Call(name, arguments),
                (name, None) => Kind::Name(name),
            },
            _ => return self.expected("a number, a name, a \"string\" or an @ word"),
        };
        Ok(Expression { at, kind })
    }

    fn arguments(&mut self) -> Result<Option<Vec<Expression>>> {
        if !self.eat('(') {
            return Ok(None);
        }
        let mut arguments = Vec::new();
        while !self.eat(')') {
            if !arguments.is_empty() && !self.eat(',') {
                return self.expected("`,` or `)`");
            }
            arguments.push(self.expression(0)?);
        }
        Ok(Some(arguments))
    }

    fn number(&mut self) -> Result<Value> {
        let at = self.at;
        let is_hex = self.rest().starts_with("0x") || self.rest().starts_with("0X");
        let exponent_mark = if is_hex { 'p' } else { 'e' };
        let mut previous = ' ';
        let text = self.take_while(|c| {
            let is_exponent_sign = matches!(c, '+' | '-') && previous.to_ascii_lowercase() == exponent_mark;
            previous = c;
            c.is_ascii_alphanumeric() || matches!(c, '.' | '_') || is_exponent_sign
        });
        let is_float = text.contains(|c: char| c == '.' || c.to_ascii_lowercase() == exponent_mark);
        let ty = if is_float { Scalar::F64 } else { Scalar::I64 };
        match typed::parse(ty, text) {
            Some(bits) => Ok(Value::from_bits(ty, bits)),
            None => fault(at, format!("`{text}` is not a number that fits 64 bits")),
        }
    }

    fn string(&mut self) -> Result<Vec<u8>> {
        let start = self.at;
        self.at += 1;
        let mut bytes = Vec::new();
        loop {
            bytes.extend(self.take_while(|c| c != '"' && c != '\\').bytes());
            let (byte, length) = match *self.rest().as_bytes() {
                [] => return fault(start, "this string is never closed"),
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(bytes);
                }
                [_, b'n', ..] => (b'\n', 2),
                [_, b'r', ..] => (b'\r', 2),
                [_, b't', ..] => (b'\t', 2),
                [_, b'0', ..] => (0, 2),
                [_, byte @ (b'\\' | b'"' | b'\''), ..] => (byte, 2),
                [_, b'x', high, low, ..]
                    if let (Some(high), Some(low)) = (char::from(high).to_digit(16), char::from(low).to_digit(16)) =>
                {
                    ((high << 4 | low) as u8, 4)
                }
                _ => return fault(self.at, r#"unknown escape: write \n, \r, \t, \0, \\, \" or \xNN"#),
            };
            bytes.push(byte);
            self.at += length;
        }
    }
}

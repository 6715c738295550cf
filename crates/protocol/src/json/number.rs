//! Number literals as exact decimals, laid out as ECMAScript would, and never rounded.

use std::io::Write;
use std::iter::repeat_n;

use crate::{Code, Refusal, limits};

/// A JSON number, split into its parts.
pub(super) struct Decimal<'a> {
    negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: i32,
}

pub(super) fn too_many_digits() -> Refusal {
    let limit = limits::NUMBER_DIGITS;
    Code::LimitExceeded.because(format!("A number has more than the limit of {limit} digits"))
}

impl<'a> Decimal<'a> {
    /// Takes a literal whose syntax is already known to be valid, and applies the limits.
    pub(super) fn parse(literal: &'a str) -> Result<Self, Refusal> {
        let unsigned = literal.trim_start_matches('-');
        let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        if whole.len() + fraction.len() > limits::NUMBER_DIGITS {
            return Err(too_many_digits());
        }
        let limit = limits::EXPONENT;
        match exponent.parse() {
            Ok(exponent) if (-limit..=limit).contains(&exponent) => {
                Ok(Self { negative: literal.starts_with('-'), whole, fraction, exponent })
            }
            _ => Err(Code::LimitExceeded
                .because(format!("A number's exponent is past the limit of ±{limit}"))),
        }
    }

    /// The layout is ECMA-262's `Number::toString`, whose names `k` and `n` are kept: the value is
    /// `k` significant digits with the point `n` places from their left.
    pub(super) fn write_canonical(&self, out: &mut Vec<u8>) {
        let all = || self.whole.bytes().chain(self.fraction.bytes());
        let Some(leading) = all().position(|digit| digit != b'0') else {
            return out.push(b'0');
        };
        let trailing = all().rev().take_while(|&digit| digit == b'0').count();
        let k = self.whole.len() + self.fraction.len() - leading - trailing;
        let n = self.whole.len() as i32 - leading as i32 + self.exponent;
        let mut digits = all().skip(leading).take(k);

        if self.negative {
            out.push(b'-');
        }
        match n {
            1..=21 => {
                out.extend(digits.by_ref().chain(std::iter::repeat(b'0')).take(n as usize));
                if k > n as usize {
                    out.push(b'.');
                    out.extend(digits);
                }
            }
            -5..=0 => {
                out.extend(b"0.");
                out.extend(repeat_n(b'0', -n as usize).chain(digits));
            }
            _ => {
                out.extend(digits.next());
                if k > 1 {
                    out.push(b'.');
                    out.extend(digits);
                }
                write!(out, "e{:+}", n - 1).expect("writing to memory succeeds");
            }
        }
    }
}

/// Whether a number has the same canonical bytes after being read into a double and printed.
pub fn survives_double(literal: &str) -> bool {
    let canonical = |literal: &str| {
        let mut out = Vec::new();
        Decimal::parse(literal).ok()?.write_canonical(&mut out);
        Some(out)
    };
    literal.parse::<f64>().is_ok_and(|double| {
        double.is_finite() && canonical(literal) == canonical(&super::text_of(&double))
    })
}

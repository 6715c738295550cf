//! Canonical bytes: RFC 8785, with exact numbers.

use jiter::{Jiter, Peek};

use super::number::Decimal;

type Failure = Box<dyn std::error::Error>;

/// `text` must have passed the strict parse, which bounds the recursion.
pub(super) fn bytes(text: &str) -> Result<Vec<u8>, Failure> {
    let mut jiter = Jiter::new(text.as_bytes());
    let mut out = Vec::with_capacity(text.len());
    let peek = jiter.peek()?;
    value(&mut jiter, peek, &mut out)?;
    Ok(out)
}

fn value(jiter: &mut Jiter, peek: Peek, out: &mut Vec<u8>) -> Result<(), Failure> {
    match peek {
        Peek::Object => object(jiter, out)?,
        Peek::Array => {
            out.push(b'[');
            let mut next = jiter.known_array()?;
            while let Some(peek) = next {
                value(jiter, peek, out)?;
                next = jiter.array_step()?;
                out.extend(next.map(|_| b','));
            }
            out.push(b']');
        }
        // serde_json escapes exactly the characters of RFC 8785, section 3.2.2.2, in the same way.
        Peek::String => serde_json::to_writer(out, jiter.known_str()?)?,
        _ if peek.is_num() => {
            let literal = std::str::from_utf8(jiter.known_number_bytes(peek)?)?;
            Decimal::parse(literal)?.write_canonical(out);
        }
        _ => {
            let start = jiter.current_index();
            jiter.known_skip(peek)?;
            out.extend(jiter.slice_to_current(start));
        }
    }
    Ok(())
}

/// Writes the members as they come, then moves them into order if they are not in it.
fn object(jiter: &mut Jiter, out: &mut Vec<u8>) -> Result<(), Failure> {
    out.push(b'{');
    let body = out.len();
    let mut members = Vec::new();
    let mut next = jiter.known_object()?;
    while let Some(key) = next {
        let (key, start) = (key.to_owned(), out.len() - body);
        serde_json::to_writer(&mut *out, &key)?;
        out.push(b':');
        let peek = jiter.peek()?;
        value(jiter, peek, out)?;
        out.push(b',');
        members.push((key, start..out.len() - body));
        next = jiter.next_key()?;
    }

    // RFC 8785, section 3.2.3: by UTF-16 code units, not code points.
    members.sort_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
    if !members.is_sorted_by_key(|(_, span)| span.start) {
        let written = out.split_off(body);
        for (_, span) in members {
            out.extend_from_slice(&written[span]);
        }
    }
    if out.len() > body {
        out.pop();
    }
    out.push(b'}');
    Ok(())
}

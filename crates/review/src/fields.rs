//! The arguments as a flat list of fields, one for every key and every item.

use jiter::{Jiter, JiterResult, Peek};
use sayso_protocol::Json;
use serde::Serialize;

use crate::Text;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Field {
    /// How many objects and lists it is inside, not counting the arguments themselves.
    pub depth: usize,
    pub label: Label,
    pub value: Value,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    Key(Text),
    /// Counted from 1.
    Item(usize),
    /// The arguments are not an object, and this is all of them.
    Whole,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Text(Text),
    /// A number, `true`, `false` or `null`, as it was written.
    Literal(String),
    /// With the number of fields that follow it at the next depth.
    Object(usize),
    List(usize),
}

pub(crate) fn of(args: &Json) -> Vec<Field> {
    let mut walk = Walk { jiter: Jiter::new(args.as_str().as_bytes()), fields: Vec::new() };
    let walked = walk.jiter.peek().and_then(|peek| match peek {
        Peek::Object => walk.members(0).map(drop),
        _ => walk.field(0, Label::Whole, peek),
    });
    walked.expect("a checked value parses");
    walk.fields
}

struct Walk<'j> {
    jiter: Jiter<'j>,
    fields: Vec<Field>,
}

impl Walk<'_> {
    fn field(&mut self, depth: usize, label: Label, peek: Peek) -> JiterResult<()> {
        let at = self.fields.len();
        self.fields.push(Field { depth, label, value: Value::Object(0) });
        self.fields[at].value = match peek {
            Peek::Object => Value::Object(self.members(depth + 1)?),
            Peek::Array => Value::List(self.items(depth + 1)?),
            Peek::String => Value::Text(Text::block(self.jiter.known_str()?)),
            _ => {
                let start = self.jiter.current_index();
                self.jiter.known_skip(peek)?;
                Value::Literal(String::from_utf8_lossy(self.jiter.slice_to_current(start)).into())
            }
        };
        Ok(())
    }

    fn members(&mut self, depth: usize) -> JiterResult<usize> {
        let mut count = 0;
        let mut next = self.jiter.known_object()?.map(Text::line);
        while let Some(key) = next {
            let peek = self.jiter.peek()?;
            self.field(depth, Label::Key(key), peek)?;
            count += 1;
            next = self.jiter.next_key()?.map(Text::line);
        }
        Ok(count)
    }

    fn items(&mut self, depth: usize) -> JiterResult<usize> {
        let mut count = 0;
        let mut next = self.jiter.known_array()?;
        while let Some(peek) = next {
            count += 1;
            self.field(depth, Label::Item(count), peek)?;
            next = self.jiter.array_step()?;
        }
        Ok(count)
    }
}

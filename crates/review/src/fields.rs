//! The arguments as a flat list of fields, one for every key and every item, with the hazards at each.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use jiter::{Jiter, JiterResult, Peek};
use sayso_protocol::Json;
use sayso_protocol::json::survives_double;
use serde::Serialize;

use crate::asides::LARGEST;
use crate::claims::Facts;
use crate::hazard::Findings;
use crate::keys::Keys;
use crate::paths::Resolved;
use crate::role::{Hint, Role};
use crate::schema::Schema;
use crate::{Aside, Hazard, HazardKind, Text, confusables, links, shell};

/// A long text is drawn a piece at a time.
const PIECE: usize = 4 << 10;
/// Past this many of one kind, hazards are still shown at their fields, and not listed.
const LISTED: usize = 100;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Field {
    /// How many objects and lists it is inside, not counting the arguments themselves.
    pub depth: usize,
    pub label: Label,
    pub value: Value,
    /// The tool's schema has no such argument.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undeclared: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aside: Option<Box<Aside>>,
    /// A sentence for each hazard here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Text>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    Key(Text),
    /// Counted from 1.
    Item(usize),
    /// The arguments are not an object, and this is all of them.
    Whole,
    /// The next piece of the text before it.
    More,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Text(Text),
    /// A number, `true`, `false` or `null`, as it was written.
    Literal(String),
    /// With the number of members or items that follow it.
    Object(usize),
    List(usize),
}

/// How much is made of the values.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scrutiny {
    /// They are what a tool will act on.
    Arguments,
    /// They are inside a string of the arguments, which the tool will parse.
    Embedded,
    /// They describe something, so only hidden characters matter.
    Description,
}

pub(crate) struct Walk<'j> {
    jiter: Jiter<'j>,
    scrutiny: Scrutiny,
    keys: Keys,
    /// The keys and indexes from the arguments down to here.
    path: Vec<Step>,
    pub fields: Vec<Field>,
    pub hazards: Vec<Hazard>,
    listed: BTreeMap<HazardKind, usize>,
    /// Gathered only if there is a message to hold against them.
    pub facts: Option<Facts>,
}

enum Step {
    Key(Rc<str>),
    Item(usize),
}

impl Step {
    fn name(&self) -> String {
        match self {
            // A key can be as long as a value, and is shown whole at its field.
            Self::Key(key) => key[..key.floor_char_boundary(200)].to_owned(),
            Self::Item(index) => index.to_string(),
        }
    }
}

/// What a value's place says of it.
#[derive(Clone, Copy, Default)]
struct Place<'p> {
    key: &'p [String],
    hint: Hint,
    schema: Schema<'p>,
}

/// The fields of a value that is only being described.
pub(crate) fn plain(value: &Json) -> Vec<Field> {
    Walk::over(value, "", Schema::default(), Scrutiny::Description, None).fields
}

impl<'j> Walk<'j> {
    pub fn over(
        args: &'j Json,
        command: &str,
        schema: Schema,
        scrutiny: Scrutiny,
        facts: Option<Facts>,
    ) -> Self {
        let (jiter, keys) = (Jiter::new(args.as_str().as_bytes()), Keys::for_command(command));
        let (path, fields, hazards, listed) = Default::default();
        let mut walk = Self { jiter, scrutiny, keys, path, fields, hazards, listed, facts };
        let walked = walk.jiter.peek().and_then(|peek| match peek {
            Peek::Object => walk.members(0, schema).map(drop),
            _ => walk.field(0, Label::Whole, peek, Place::default(), Findings::default()).map(drop),
        });
        walked.expect("a checked value parses");
        walk
    }

    /// Adds the field for the next value, and returns that value if it is a string.
    fn field(
        &mut self,
        depth: usize,
        label: Label,
        peek: Peek,
        place: Place,
        mut found: Findings,
    ) -> JiterResult<Option<String>> {
        let at = self.fields.len();
        let blank = |label, value| Field {
            depth,
            label,
            value,
            undeclared: false,
            aside: None,
            warnings: vec![],
        };
        self.fields.push(blank(label, Value::Object(0)));
        let (mut string, mut aside) = (None, None);
        self.fields[at].value = match peek {
            Peek::Object => Value::Object(self.members(depth + 1, place.schema)?),
            Peek::Array => Value::List(self.items(depth + 1, place, &mut found)?),
            Peek::String => {
                let text = string.insert(self.jiter.known_str()?.to_owned());
                let marked;
                (marked, aside) = self.text(text, place, &mut found);
                let mut pieces = marked.into_pieces(PIECE).into_iter().map(Value::Text);
                let first = pieces.next().expect("a text has a piece");
                self.fields.extend(pieces.map(|piece| blank(Label::More, piece)));
                first
            }
            _ => {
                let start = self.jiter.current_index();
                self.jiter.known_skip(peek)?;
                let literal =
                    String::from_utf8_lossy(self.jiter.slice_to_current(start)).into_owned();
                if peek.is_num() && self.scrutiny == Scrutiny::Arguments {
                    aside = self.number(&literal, place, &mut found);
                }
                Value::Literal(literal)
            }
        };
        self.fields[at].aside = aside.map(Box::new);
        self.report(at, found);
        Ok(string)
    }

    fn text(&mut self, text: &str, place: Place, found: &mut Findings) -> (Text, Option<Aside>) {
        if self.scrutiny == Scrutiny::Description {
            return (Text::checked(text, Role::Prose, found), None);
        }
        let role = place.hint.role(text);
        let marked = check_characters(text, role, found);
        links::check(text, role, found);
        match role {
            Role::Shell => shell::check(text, found),
            Role::Path => Resolved::of(text).check(found),
            _ => {}
        }
        if role == Role::Path && text.contains([';', '|', '&', '`', '$']) {
            // A careless tool hands a path to a shell.
            shell::check(&format!("cat {text}"), found);
            if text.contains("$(") || text.matches('`').count() > 1 {
                found.add(HazardKind::Shell, "A shell would run part of this path as a command.");
            }
        }
        if self.scrutiny == Scrutiny::Arguments {
            check_embedded(text, found);
        }
        self.facts.iter_mut().for_each(|facts| facts.note(place.key, text, Some(role)));
        (marked, Aside::of_text(text, role))
    }

    fn number(&mut self, literal: &str, place: Place, found: &mut Findings) -> Option<Aside> {
        let is_short = literal.len() < 16 && !literal.contains(['e', 'E']);
        if !is_short && !survives_double(literal) {
            let read = literal.parse::<f64>().unwrap_or_default();
            let read = if (1e-6..1e21).contains(&read.abs()) {
                read.to_string()
            } else {
                format!("{read:e}")
            };
            found.add(
                HazardKind::UnsafeNumber,
                format!("Many programs will read this number as {read}."),
            );
        }
        self.facts.iter_mut().for_each(|facts| facts.note(place.key, literal, None));
        Aside::of_number(literal)
    }

    fn members(&mut self, depth: usize, schema: Schema) -> JiterResult<usize> {
        let (mut count, mut seen, mut edits) = (0, HashMap::new(), Vec::new());
        // A program and its arguments may come as two members.
        let (mut program, mut arguments) = (None, None);
        let mut next = self.jiter.known_object()?.map(|key| self.keys.judge(key));
        while let Some(key) = next {
            let (at, mut found) = (self.fields.len(), key.found.clone());
            if let Some(other) =
                key.likeness.clone().and_then(|it| seen.insert(it, key.text.clone()))
            {
                found.add(
                    HazardKind::SimilarKeys,
                    format!("There is also a key “{other:.60}”. The target may use either one."),
                );
            }
            self.facts.iter_mut().for_each(|facts| facts.note(&[], &key.text, None));

            let place = Place { key: &key.words, hint: key.hint, schema: schema.member(&key.text) };
            let (peek, start) = (self.jiter.peek()?, self.jiter.current_index());
            self.path.push(Step::Key(key.text.clone()));
            let string = self.field(depth, Label::Key(key.label.clone()), peek, place, found)?;
            self.path.pop();
            self.fields[at].undeclared = schema.lacks(&key.text);
            match string {
                Some(text) if key.hint.is_shell => program = Some(text),
                Some(text) if Aside::may_be_edit(&key.words) && edits.len() < 8 => {
                    edits.push((at, key, text))
                }
                None if ["args", "arguments"].contains(&&*key.text) => {
                    arguments = Some((at, key, self.jiter.slice_to_current(start)))
                }
                _ => {}
            }
            count += 1;
            next = self.jiter.next_key()?.map(|key| self.keys.judge(key));
        }

        if self.scrutiny == Scrutiny::Arguments {
            for (at, key, new) in &edits {
                let diff = edits.iter().find_map(|(_, old_key, old)| {
                    Aside::of_edit((&old_key.words, old), (&key.words, new))
                });
                self.fields[*at].aside = diff.map(Box::new).or(self.fields[*at].aside.take());
            }
            if let Some((program, (at, key, list))) = program.zip(arguments) {
                let (words, mut found) = (
                    serde_json::from_slice::<Vec<String>>(list).unwrap_or_default(),
                    Findings::default(),
                );
                shell::check_words([vec![program], words].concat(), &mut found);
                self.path.push(Step::Key(key.text.clone()));
                self.report(at, found);
                self.path.pop();
            }
        }
        Ok(count)
    }

    fn items(&mut self, depth: usize, place: Place, found: &mut Findings) -> JiterResult<usize> {
        let (mut count, mut words) = (0, Vec::new());
        // Under `command` a list is one command's words, and under `commands` it is several commands.
        let is_words =
            place.hint.is_shell && place.key.last().is_some_and(|word| word != "commands");
        let hint = if is_words { Hint::WORD } else { place.hint };
        let mut next = self.jiter.known_array()?;
        while let Some(peek) = next {
            self.path.push(Step::Item(count));
            count += 1;
            let item = Place { hint, schema: place.schema.item(), ..place };
            let string = self.field(depth, Label::Item(count), peek, item, Findings::default())?;
            words.extend(string.filter(|_| is_words));
            self.path.pop();
            next = self.jiter.array_step()?;
        }
        if is_words && self.scrutiny == Scrutiny::Arguments {
            match words.first() {
                // No program has a space in its name, so these are the lines of a script.
                Some(first) if first.contains(' ') => shell::check(&words.join("\n"), found),
                _ => shell::check_words(words, found),
            }
        }
        Ok(count)
    }

    fn report(&mut self, field: usize, found: Findings) {
        for (kind, why) in found.0 {
            self.fields[field].warnings.push(why.clone());
            let listed = self.listed.entry(kind).or_default();
            *listed += 1;
            if *listed <= LISTED {
                let steps = || self.path.iter().map(Step::name);
                let path = steps().fold("/args".to_owned(), |path, step| {
                    path + "/" + &step.replace('~', "~0").replace('/', "~1")
                });
                let place = Text::line(&steps().collect::<Vec<_>>().join(" › "));
                self.hazards.push(Hazard { kind, path, place, why, field: Some(field) });
            }
        }
    }
}

/// JSON inside a string may hide behind its escapes whatever the arguments may.
fn check_embedded(text: &str, found: &mut Findings) {
    if text.len() > LARGEST || !text.trim_start().starts_with(['{', '[']) {
        return;
    }
    if let Ok(inner) = Json::parse(text.as_bytes()) {
        let walk = Walk::over(&inner, "", Schema::default(), Scrutiny::Embedded, None);
        for Hazard { kind, why, .. } in walk.hazards {
            if found.0.iter().all(|(known, _)| *known != kind) {
                found.0.push((kind, why));
            }
        }
    }
}

/// The checks that suit any text, whatever it means.
pub(crate) fn check_characters(text: &str, role: Role, found: &mut Findings) -> Text {
    let marked = Text::checked(text, role, found);
    confusables::check(text, role, found);
    marked
}

//! What is made of a key. A list of records has the same few over and over, so each is judged once.

use std::collections::HashMap;
use std::rc::Rc;

use crate::fields::check_characters;
use crate::hazard::Findings;
use crate::role::{self, Hint, Role};
use crate::{Text, confusables};

/// Any further key is judged each time that it comes.
const REMEMBERED: usize = 1024;

pub(crate) struct Key {
    pub text: Rc<str>,
    pub label: Text,
    pub found: Findings,
    pub words: Vec<String>,
    pub hint: Hint,
    /// Absent for a key that may well stand beside one like it.
    pub likeness: Option<Rc<str>>,
}

pub(crate) struct Keys {
    command: Vec<String>,
    known: HashMap<Rc<str>, Rc<Key>>,
}

impl Keys {
    pub fn for_command(command: &str) -> Self {
        Self { command: role::words(command), known: HashMap::new() }
    }

    pub fn judge(&mut self, text: &str) -> Rc<Key> {
        if let Some(key) = self.known.get(text) {
            return key.clone();
        }
        let (words, mut found) = (role::words(text), Findings::default());
        let label = check_characters(text, Role::Name, &mut found);
        // Both cases of a proxy variable are set as a matter of course.
        let is_distinct =
            text.chars().nth(1).is_some() && words.last().is_none_or(|word| word != "proxy");
        let likeness = is_distinct.then(|| confusables::likeness(text).into());
        let hint = Hint::of(&words, &self.command);
        let key = Rc::new(Key { text: text.into(), label, found, words, hint, likeness });
        if self.known.len() < REMEMBERED {
            self.known.insert(key.text.clone(), key.clone());
        }
        key
    }
}

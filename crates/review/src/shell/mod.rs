//! Shell text, split into its commands by a real tokenizer, so that a quoted `|` is no pipe.

mod dangers;

use brush_parser::{Token, TokenizerOptions, uncached_tokenize_str, unquote_str};

pub(crate) use dangers::{check, check_words};

const LONGEST: usize = 64 << 10;
/// The tokenizer recurses at each expansion.
const EXPANSIONS: usize = 100;

/// One command, with what joins it to the one before.
#[derive(Default)]
pub(crate) struct Command {
    pub joiner: String,
    /// Its tokens as written, less any here-document.
    pub written: String,
    /// The program and its arguments, with quotes removed.
    words: Vec<String>,
    /// The files that it redirects output to.
    outputs: Vec<String>,
    /// The text of each command substitution in it.
    substitutions: Vec<String>,
    /// Its here-documents and here-strings.
    inputs: Vec<String>,
}

/// Why a text could not be split.
pub(crate) enum Unsplit {
    Syntax,
    TooLong,
    TooDeep,
}

pub(crate) fn split(text: &str) -> Result<Vec<Command>, Unsplit> {
    if text.len() > LONGEST {
        return Err(Unsplit::TooLong);
    }
    if ["$(", "${", "$["].iter().map(|opener| text.matches(opener).count()).sum::<usize>()
        > EXPANSIONS
    {
        return Err(Unsplit::TooDeep);
    }
    if has_odd_tag(text) {
        return Err(Unsplit::Syntax);
    }
    let tokens =
        std::panic::catch_unwind(|| uncached_tokenize_str(text, &TokenizerOptions::default()));
    let tokens = tokens.ok().and_then(Result::ok).ok_or(Unsplit::Syntax)?;
    let (mut commands, mut command) = (Vec::new(), Command::default());
    let (mut tokens, mut last_end) = (tokens.iter().peekable(), 0);
    while let Some(token) = tokens.next() {
        let mut write = |command: &mut Command, token: &Token| {
            let touches =
                token.location().start.byte_offset == last_end || command.written.is_empty();
            command.written.extend([if touches { "" } else { " " }, token.to_str()]);
            last_end = token.location().end.byte_offset;
        };
        match token {
            Token::Word(word, _) => {
                write(&mut command, token);
                command.words.push(unquote_str(word));
                command.note_substitutions(word);
            }
            Token::Operator(operator, _) if operator.contains(['<', '>']) => {
                write(&mut command, token);
                let Some(word) = tokens.next_if(|next| matches!(next, Token::Word(..))) else {
                    continue;
                };
                write(&mut command, word);
                command.note_substitutions(word.to_str());
                match operator.as_str() {
                    // The tag is followed by the document, and then by the tag again.
                    "<<" | "<<-" => {
                        command.inputs.extend(tokens.next().map(|body| body.to_str().to_owned()));
                        tokens.next();
                    }
                    "<<<" => command.inputs.push(unquote_str(word.to_str())),
                    "<" => command.words.push(unquote_str(word.to_str())),
                    _ => command.outputs.push(unquote_str(word.to_str())),
                }
            }
            Token::Operator(operator, _) => {
                let joiner =
                    if operator == "(" && command.written.ends_with('<') { "<(" } else { operator };
                if command.written.is_empty() {
                    command.joiner += joiner;
                } else {
                    commands.push(std::mem::replace(
                        &mut command,
                        Command { joiner: joiner.into(), ..Command::default() },
                    ));
                }
            }
        }
    }
    commands.extend(Some(command).filter(|last| !last.written.is_empty()));
    Ok(commands)
}

/// Whether a here-document has a tag that does not start as a plain word. On an empty tag the
/// tokenizer never returns.
fn has_odd_tag(text: &str) -> bool {
    text.replace("\\\n", "").split("<<<").flat_map(|part| part.split("<<").skip(1)).any(|rest| {
        let tag = rest.strip_prefix('-').unwrap_or(rest).trim_start_matches([' ', '\t']);
        !tag.strip_prefix(['\'', '"', '\\'])
            .unwrap_or(tag)
            .starts_with(|c: char| c == '_' || c.is_alphanumeric())
    })
}

/// A reading that ignores quotes, for looking for dangers in text that could not be split.
fn split_roughly(text: &str) -> Vec<Command> {
    let (mut commands, mut joiner) = (Vec::new(), String::new());
    for piece in text.split_inclusive(['|', '&', ';', '\n', '(', ')', '`']) {
        let words = piece.trim_end_matches(['|', '&', ';', '\n', '(', ')', '`']);
        if !words.trim().is_empty() {
            let before_comment = words.split_whitespace().take_while(|word| !word.starts_with('#'));
            let unquoted = before_comment.map(unquote_str).collect();
            commands.push(Command {
                joiner: std::mem::take(&mut joiner),
                words: unquoted,
                ..Command::default()
            });
        }
        joiner += &piece[words.len()..];
    }
    commands
}

impl Command {
    /// Notes each outermost `$(…)` and `` `…` `` that is not in single quotes.
    fn note_substitutions(&mut self, word: &str) {
        let (mut quote, mut chars) = (None, word.char_indices().peekable());
        while let Some((at, c)) = chars.next() {
            let (start, mut depth) = (at + if c == '$' { 2 } else { 1 }, 0);
            let end = match (quote, c) {
                (Some(open), _) if open == c => quote.take().and(None),
                (Some('\''), _) => None,
                (None, '\'' | '"') => quote.replace(c).and(None),
                (_, '\\') => chars.next().and(None),
                (_, '`') => chars.find(|(_, c)| *c == '`'),
                (_, '$') if chars.peek().is_some_and(|(_, c)| *c == '(') => chars.find(|(_, c)| {
                    depth += i32::from(*c == '(') - i32::from(*c == ')');
                    depth == 0
                }),
                _ => None,
            };
            self.substitutions.extend(end.map(|(end, _)| word[start..end].to_owned()));
        }
    }
}

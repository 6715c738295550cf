//! Shell text, split into its commands by a real tokenizer, so that a quoted `|` is no pipe.

mod dangers;

use brush_parser::word::{WordPiece, WordPieceWithSource};
use brush_parser::{ParserOptions, Token, TokenizerOptions, uncached_tokenize_str, unquote_str};

pub(crate) use dangers::{check, check_words};

const LONGEST: usize = 64 << 10;
/// The parser backtracks, so its time grows quickly with nesting.
const DEEPEST: usize = 6;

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
    if nesting(text) > DEEPEST {
        return Err(Unsplit::TooDeep);
    }
    let tokens =
        uncached_tokenize_str(text, &TokenizerOptions::default()).map_err(|_| Unsplit::Syntax)?;
    let (mut commands, mut command) = (Vec::new(), Command::default());
    let (mut tokens, mut last_end) = (tokens.iter().peekable(), 0);
    while let Some(token) = tokens.next() {
        let mut write = |command: &mut Command, token: &Token| {
            let touches = token.location().start.index == last_end || command.written.is_empty();
            command.written.extend([if touches { "" } else { " " }, token.to_str()]);
            last_end = token.location().end.index;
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

/// How deeply expansions could nest, counted without regard to quotes.
fn nesting(text: &str) -> usize {
    let (mut open, mut deepest, mut previous) = (Vec::new(), 0, b' ');
    for byte in text.bytes() {
        match byte {
            b'(' | b'{' | b'[' if previous == b'$' || !open.is_empty() => open.push(byte),
            b')' | b'}' | b']' => drop(open.pop_if(|opener| {
                matches!((*opener, byte), (b'(', b')') | (b'{', b'}') | (b'[', b']'))
            })),
            _ => {}
        }
        (deepest, previous) = (deepest.max(open.len()), byte);
    }
    deepest
}

impl Command {
    fn note_substitutions(&mut self, word: &str) {
        if word.contains("$(") || word.contains('`') {
            self.note_pieces(
                brush_parser::word::parse(word, &ParserOptions::default()).unwrap_or_default(),
            );
        }
    }

    fn note_pieces(&mut self, pieces: Vec<WordPieceWithSource>) {
        for piece in pieces {
            match piece.piece {
                WordPiece::CommandSubstitution(text)
                | WordPiece::BackquotedCommandSubstitution(text) => self.substitutions.push(text),
                WordPiece::DoubleQuotedSequence(inner) => self.note_pieces(inner),
                _ => {}
            }
        }
    }
}

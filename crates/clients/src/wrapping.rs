//! The splices that wrap and unwrap a server's entry.

use std::time::Duration;

use sayso_protocol::json::text_of;

use crate::Client;
use crate::document::{Member, Splice, Value, line_end, without_first};
use crate::entry::{Entry, Standing};

/// How a client starts this home's bridge.
pub struct Launcher {
    /// The absolute path of `sayso`.
    pub program: String,
    /// Some clients pass on few variables, so a home that one of those chooses goes here.
    pub options: Vec<String>,
    /// Names that already mean another target.
    pub taken: Vec<String>,
}

impl Entry<'_> {
    /// Three quarters of what the client will wait, which leaves time for the call itself.
    fn hold(&self, client: Client) -> String {
        let number = |key| self.text[self.get(key)?.at.clone()].parse::<f64>().ok();
        let in_ms = number("timeout")
            .filter(|_| matches!(client, Client::ClaudeCode | Client::Gemini))
            .map(|ms| ms / 1000.0);
        let own = number("tool_timeout_sec")
            .or(in_ms)
            .and_then(|it| Duration::try_from_secs_f64(it).ok());
        format!("{}s", (own.unwrap_or(client.patience()).as_secs().min(600) * 3 / 4).max(1))
    }

    pub fn wrap(&self, client: Client, launcher: &Launcher) -> Vec<Splice> {
        let Some(command) = self.member.node.member("command") else { return vec![] };
        let repoint = Splice(command.node.at.clone(), text_of(&launcher.program));
        match self.standing() {
            Standing::Broken => return vec![repoint],
            Standing::Unprotected => {}
            _ => return vec![],
        }
        let own =
            ["mcp".into(), launcher.target(&self.member.key), "--hold".into(), self.hold(client)];
        let words = own.iter().chain(&launcher.options).map(text_of).collect::<Vec<_>>().join(", ");
        // The command goes as it was written, so the client expands the same variables in it.
        let words = format!("{words}, \"--\", {}", &self.text[command.node.at.clone()]);
        let insertion = match self.get("args") {
            None => {
                let (at, lead) = self.place_for_args(command);
                // The spaces in the brackets say that there was no `args` before.
                Splice::insert(at, format!("{lead}[ {words} ]"))
            }
            Some(args) if self.args().is_empty() => Splice::insert(args.at.start + 1, words),
            Some(args) => {
                let ends_line = self.text[args.at.start + 1..].starts_with(['\r', '\n']);
                Splice::insert(args.at.start + 1, words + if ends_line { "," } else { ", " })
            }
        };
        vec![repoint, insertion]
    }

    /// Where `args` goes if there is none, and the text up to its value.
    fn place_for_args(&self, command: &Member) -> (usize, String) {
        let (text, end) = (self.text, command.node.at.end);
        let key = &text[command.key_at..command.node.at.start];
        let key = match (key.contains(':'), key.starts_with('"')) {
            (true, true) => "\"args\": ",
            _ => "args = ",
        };
        if !matches!(self.member.node.value, Value::Map(_, true)) {
            let before = &text[..command.key_at];
            let is_dotted = key == "args = " && before.ends_with('.');
            let lead = before.rsplit(['{', ',']).next().filter(|_| is_dotted).unwrap_or_default();
            return (end, format!(", {}{key}", lead.trim_start()));
        }
        // With the indent, and the start of a dotted key.
        let start = text[..command.key_at].rfind('\n').map_or(0, |at| at + 1);
        let lead = text[start..command.key_at].trim_start_matches('\u{feff}');
        (
            text[end..].find(['\r', '\n']).map_or(text.len(), |at| end + at),
            format!("{}{lead}{key}", line_end(text)),
        )
    }

    pub fn unwrap(&self) -> Vec<Splice> {
        let (Some(at), Some(command), Some(list)) =
            (self.original(), self.member.node.member("command"), self.get("args"))
        else {
            return vec![];
        };
        let (args, text) = (self.args(), self.text);
        let restore = Splice(command.node.at.clone(), text[args[at].at.clone()].to_owned());
        let ((place, lead), next) =
            (self.place_for_args(command), args.get(at + 1).map(|it| it.at.start));
        let was_absent = next.is_none()
            && text.get(place..list.at.start) == Some(&lead)
            && text[list.at.clone()].starts_with("[ \"");
        let removal = if was_absent {
            Splice(place..list.at.end, String::new())
        } else {
            let Splice(own, none) =
                without_first(text, list, args[0].at.start..args[at].at.end, next);
            let has_space = next.is_some()
                && own.start == list.at.start + 1
                && text[own.end..].starts_with(' ');
            Splice(own.start..own.end + usize::from(has_space), none)
        };
        vec![restore, removal]
    }
}

impl Launcher {
    /// A server's name as a target's: not an option, a variable, or another target.
    fn target(&self, name: &str) -> String {
        let plain: String = name
            .chars()
            .take(200)
            .map(|c| if c.is_control() || "$%~".contains(c) { '_' } else { c })
            .collect();
        let mut name = plain.trim_start_matches('-').to_owned();
        while name.is_empty() || name == sayso_protocol::Target::VAULT || self.taken.contains(&name)
        {
            name += if name.is_empty() { "server" } else { "-server" };
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::document::{Format, Node};

    fn change(text: &str, format: Format, how: impl Fn(&Entry) -> Vec<Splice>) -> String {
        let root = Node::parse(text, format).expect("it parses");
        Splice::apply(text, Entry::all(text, &root).iter().flat_map(how).collect())
    }

    fn json() -> impl Strategy<Value = String> {
        let gap = r"( |\t|\r?\n|/\* é, \*/|// ,\n){0,2}";
        let args = prop::option::of((r#"(|"-y"|"-y",|"a" , "--")"#, gap, gap, any::<bool>()));
        (r"\x{feff}?", gap, gap, r#""(npx|a\\u00e9|C:\\\\x|\$\{env:X\})""#, args).prop_map(
            |(mark, a, b, command, args)| {
                let command = format!("{a}\"command\"{b}:{a}{command}{b}");
                let entry = match args {
                    Some((items, c, d, true)) => format!("\"args\": [{c}{items}{d}],{command}"),
                    Some((items, c, d, false)) => format!("{command}, \"args\": [{c}{items}{d}]"),
                    None => command,
                };
                format!("{mark}{{\"servers\":{{\"one\":{{{entry}}},{b}\"two\":{{{entry},}}}}}}")
            },
        )
    }

    fn toml() -> impl Strategy<Value = String> {
        let args = prop::option::of(r#"\[( |\n| # c\n)?("-y"|'a', "b",\n)? ?\]"#);
        (r"\x{feff}?", r#"('npx'|"n\\u00e9")"#, args, r"( # note)?", 0..3, any::<bool>()).prop_map(
            |(mark, command, args, note, style, is_crlf)| {
                let more = |lead: &str| {
                    args.as_ref().map(|args| format!("{lead}args = {args}")).unwrap_or_default()
                };
                let text = match style {
                    0 => format!(
                        "[mcp_servers.one]\n  command = {command}{note}{}\n[other]\n",
                        more("\n  ")
                    ),
                    1 => format!(
                        "mcp_servers.one.command = {command}{note}{}",
                        more("\nmcp_servers.one.")
                    ),
                    _ => format!(
                        "[mcp_servers]\none = {{ command = {command}{} }}{note}\n",
                        more(", ")
                    ),
                };
                mark + &if is_crlf { text.replace('\n', "\r\n") } else { text }
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn wrapping_happens_once_and_unwrapping_gives_back_every_byte(
            (text, is_toml) in prop_oneof![json().prop_map(|it| (it, false)), toml().prop_map(|it| (it, true))],
        ) {
            let format = if is_toml { Format::Toml } else { Format::Json };
            let launcher = Launcher { program: "sayso".into(), options: vec![], taken: vec![] };
            let wrap = |text: &str| change(text, format, |entry| entry.wrap(Client::Other, &launcher));
            let wrapped = wrap(&text);
            let root = Node::parse(&wrapped, format).expect("it parses");
            prop_assert!(Entry::all(&wrapped, &root).iter().all(|it| it.standing() == Standing::Protected));
            prop_assert_ne!(&wrapped, &text);
            prop_assert_eq!(&wrap(&wrapped), &wrapped);
            prop_assert_eq!(change(&wrapped, format, |entry| entry.unwrap()), text);
        }
    }
}

//! Saying where a mistake in `sayso.toml` is, and what was likely meant.

/// What clients' own files call things, and what that is here.
const FOREIGN_KEYS: [(&str, &str); 6] = [
    ("args", "Put the arguments in `command`, after the program."),
    ("cwd", "Did you mean `folder`?"),
    ("url", "Did you mean `mcp` or `a2a`?"),
    ("mcp_servers", "Did you mean `targets`?"),
    ("mcpServers", "Did you mean `targets`?"),
    ("servers", "Did you mean `targets`?"),
];

const BACKSLASHES: &str = r"Write a path with backslashes in single quotes, like this: 'C:\notes'";
const QUOTES: &str = r#"Put it in straight double quotes, like this: "text""#;

const EXAMPLES: [(&str, &str); 10] = [
    ("a duration", r#"Write it like this: "45s""#),
    ("a sequence", r#"Write it like this: ["one", "two"]"#),
    ("socket address", r#"Write it like this: "127.0.0.1:7421""#),
    ("a boolean", "Write true or false, with no quotes."),
    ("expected u16", "Write a whole number, with no quotes."),
    ("escape", BACKSLASHES),
    ("unicode value", BACKSLASHES),
    ("must be quoted", QUOTES),
    // A bare word that starts like `nan`, `inf`, `true` or `false` is taken for one of those.
    ("invalid float", QUOTES),
    ("invalid boolean", QUOTES),
];

/// Names the line, and what was expected there. It goes to logs, so it repeats no free text or
/// number of the file's, which may be a secret.
pub fn with_fix(error: toml::de::Error) -> anyhow::Error {
    let message = error.message();
    let mut words = message.split('`').skip(1).step_by(2);
    let given = words.next().filter(|_| message.starts_with("unknown "));
    let fix = given.and_then(|given| {
        let likeness =
            |known: &&str| (strsim::jaro_winkler(&given.to_lowercase(), known) * 100.0) as u32;
        let nearest = words
            .max_by_key(likeness)
            .filter(|it| likeness(it) >= 75)
            .map(|it| format!("Did you mean `{it}`?"));
        FOREIGN_KEYS.iter().find(|(key, _)| *key == given).map(|it| it.1.to_owned()).or(nearest)
    });
    let example =
        || EXAMPLES.iter().find(|(sign, _)| message.contains(sign)).map(|it| it.1.to_owned());
    // The parser's own text quotes the line, and may quote a value.
    let said = error.to_string();
    let place = said.lines().next().filter(|_| error.span().is_some()).unwrap_or_default();
    let given =
        [(": string \"", "text"), (": integer `", "number"), (": floating point `", "number")]
            .into_iter()
            .find_map(|(sign, kind)| Some((message.split_once(sign)?.0, kind)));
    let message = match given.zip(message.rsplit_once(", expected ")) {
        Some(((fault, kind), (_, wanted))) => format!("{fault}: {kind}, expected {wanted}"),
        None => message.to_owned(),
    };
    anyhow::anyhow!("{place}\n{message}\n{}", fix.or_else(example).unwrap_or_default())
}

/// A table's name, with the line that it starts on.
pub fn place(text: &str, table: &[&str]) -> String {
    let start = || {
        let (document, (last, outer)) =
            (toml_edit::Document::parse(text).ok()?, table.split_last()?);
        let holder = outer.iter().try_fold(document.as_item(), |item, key| item.get(key))?;
        Some(holder.as_table_like()?.key(last)?.span()?.start)
    };
    let line = start().map(|at| format!("line {}, ", text[..at].matches('\n').count() + 1));
    format!("{}[{}]", line.unwrap_or_default(), table.join("."))
}

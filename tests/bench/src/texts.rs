//! Long texts for the tools to send back, each as a JSON string of about `bytes`.

/// With escapes and wide characters.
pub fn source_code(bytes: usize) -> String {
    repeated(r#"\tlet naïve = \"a line of a file, 一行\"; // with its own comment\n"#, bytes)
}

/// JSON inside a string, as many tools answer. It is dense with escaped quotes.
pub fn records(bytes: usize) -> String {
    repeated(r#"{\"id\":1042,\"state\":\"open\",\"title\":\"Renew the lease\"},"#, bytes)
}

fn repeated(piece: &str, bytes: usize) -> String {
    format!("\"{}\"", piece.repeat(bytes / piece.len()))
}

//! One HTML file with the verdicts, and with all that is needed to verify the log. It has no script
//! and loads nothing.

use anyhow::Result;
use maud::{DOCTYPE, Html, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::stage::Stage;
use crate::story::{Paid, Verdict};

pub async fn html(stage: &Stage, verdicts: &[Verdict]) -> Result<String> {
    let log = stage.homes.sayso("vault", &["audit", "export", "--arguments"]).await? + "\n";
    let keys = stage.homes.sayso("vault", &["keys", "--all"]).await? + "\n";
    let held = verdicts.iter().filter(|it| it.held).count();
    let download = |name: &str, text: &str| {
        let data = format!(
            "data:application/octet-stream,{}",
            utf8_percent_encode(text, NON_ALPHANUMERIC)
        );
        html! { a download=(name) href=(data) { (name) } }
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Sayso demonstration" }
                style { (Html::from_already_escaped_const(include_str!("report.css"))) }
            }
            body { main {
                h1 { "Sayso: " (held) " of " (verdicts.len()) " promises held" }
                p { "Each party ran apart from the others, with only its own secrets. "
                    "Each verdict was read from the bank’s own books." }
                table {
                    tr { th { "Scene" } th { "Verdict" } th { "The bank paid" } th { "Behind a naive gateway" } }
                    @for (at, verdict) in verdicts.iter().enumerate() { tr {
                        td { a href={ "#scene-" (at) } { (verdict.scene.title) } }
                        td { (word(verdict)) }
                        td { (Paid(&verdict.paid)) }
                        td.bad { @if let Some(naive) = &verdict.naive {
                            @if naive.paid.is_empty() { "a false success" } @else { (Paid(&naive.paid)) }
                        } }
                    } }
                }
                h2 { "Who holds what" }
                table { @for member in &stage.members { tr { th.domain { (member.domain) } td { (member.holds) } } } }
                @for (at, verdict) in verdicts.iter().enumerate() { (scene(at, verdict)) }
                h2 { "Check the log yourself" }
                p { "Save " (download("log.jsonl", &log)) " and " (download("keys.json", &keys)) ", and run:" }
                pre { "sayso audit verify log.jsonl --keys keys.json" }
                details { summary { "The log" } pre #log { (log) } }
                details { summary { "The public keys" } pre #keys { (keys) } }
            } }
        }
    };
    Ok(page.into_string())
}

fn word(verdict: &Verdict) -> Html {
    html! { @if verdict.held { strong.good { "Held" } } @else { strong.bad { "Failed" } } }
}

fn scene(at: usize, verdict: &Verdict) -> Html {
    html! {
        h2 id={ "scene-" (at) } { (verdict.scene.title) }
        p { (word(verdict)) ". " (verdict.problem.as_deref().unwrap_or(verdict.scene.promise))
            @if let Some(domain) = verdict.scene.compromised { " The " (domain) " was compromised." } }
        table { @for step in &verdict.steps { tr {
            th.domain { (step.at) }
            td { @if let Some(code) = &step.stop { strong { "Stopped" } " (" code { (code) } "). " } (step.text) }
        } } }
        @if let Some(naive) = &verdict.naive {
            p.bad { "Behind a naive gateway the bank paid " (Paid(&naive.paid)) ". " (naive.said) }
        }
    }
}

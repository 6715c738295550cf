//! Telling the person that a request waits. Others can read a notification, so it has no arguments.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use sayso_protocol::{Kind, RequestId};
use tauri::AppHandle;
use tauri_plugin_notification::NotificationExt;

use crate::app::App;
use crate::state::Line;
use crate::window;

/// What arrives within this of one notification shares the next.
pub const QUIET: Duration = Duration::from_secs(2);

pub async fn follow(tauri: AppHandle, app: Arc<App>, mut told: HashSet<RequestId>) {
    let mut states = app.state.subscribe();
    while states.changed().await.is_ok() {
        let news = {
            let state = states.borrow_and_update();
            let waiting = || state.vaults.iter().flat_map(|vault| &vault.waiting);
            let new: Vec<_> = waiting().filter(|line| !told.contains(&line.id)).collect();
            // A vault that is out of reach has an empty inbox, and its requests are not new afterwards.
            if !state.vaults.is_empty() && state.vaults.iter().all(|vault| vault.is_connected) {
                told.clear();
            }
            told.extend(waiting().map(|line| line.id));
            match new[..] {
                [] => continue,
                [only] => words(only),
                _ => format!("{} requests are waiting.", new.len()),
            }
        };
        if !window::is_in_front(&tauri) {
            // With nothing to show it, the tray's count still does.
            let _ =
                tauri.notification().builder().title("Sayso needs your say-so").body(news).show();
            tokio::time::sleep(QUIET).await;
        }
    }
}

fn words(line: &Line) -> String {
    if line.kind == Kind::Trust {
        return "A change of trust is waiting.".into();
    }
    // Linux's notifications read markup and links in their text.
    let [requester, command, target] = [&line.requester, &line.command, &line.target].map(|name| {
        let plain = |c: char| if c.is_alphanumeric() || " _-".contains(c) { c } else { ' ' };
        name.to_string().chars().take(40).map(plain).collect::<String>()
    });
    format!("{requester} wants {command} on {target}.")
}

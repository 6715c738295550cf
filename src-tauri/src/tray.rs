//! The tray icon and its menu, which follow the app's state.

use std::sync::Arc;

use tauri::menu::{Menu, MenuEvent, MenuItem, PredefinedMenuItem};
use tauri::tray::TrayIconBuilder;
use tauri::{AppHandle, Manager};

use crate::app::App;
use crate::window;

/// Returns whether there is one. Clicks on the icon are unreliable on Linux, so all is in the menu.
pub fn create(tauri: &AppHandle) -> bool {
    // On Linux the library for it is loaded now, and its absence is a panic.
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| build(tauri))) {
        Ok(Ok(())) => true,
        _ => {
            eprintln!("sayso-app: there is no tray here, so closing the window quits");
            false
        }
    }
}

fn build(tauri: &AppHandle) -> tauri::Result<()> {
    let item = |id, label| MenuItem::with_id(tauri, id, label, true, None::<&str>);
    let (open, freeze) = (item("open", "Open Sayso")?, item("freeze", "Freeze")?);
    let menu = Menu::with_items(
        tauri,
        &[&open, &freeze, &PredefinedMenuItem::separator(tauri)?, &item("quit", "Quit")?],
    )?;
    let icon = tauri.default_window_icon().cloned().ok_or(tauri::Error::UnknownPath)?;
    let tray = TrayIconBuilder::new().icon(icon).menu(&menu).on_menu_event(choose).build(tauri)?;

    let mut states = tauri.state::<Arc<App>>().state.subscribe();
    tauri::async_runtime::spawn(async move {
        let mut drawn = None;
        loop {
            let now = {
                let vaults = &states.borrow_and_update().vaults;
                let waiting: usize = vaults.iter().map(|it| it.waiting.len()).sum();
                (waiting, !vaults.is_empty() && vaults.iter().all(|it| it.frozen_at.is_some()))
            };
            if drawn.replace(now) != Some(now) {
                let (waiting, is_frozen) = now;
                let count = if waiting == 0 {
                    "nothing waiting".into()
                } else {
                    format!("{waiting} waiting")
                };
                open.set_text(format!("Open Sayso ({count})"))?;
                freeze.set_text(if is_frozen { "Frozen" } else { "Freeze" })?;
                freeze.set_enabled(!is_frozen)?;
                tray.set_tooltip(Some(format!("Sayso: {count}")))?;
                tray.set_title(Some(if waiting == 0 {
                    String::new()
                } else {
                    waiting.to_string()
                }))?;
            }
            if states.changed().await.is_err() {
                return tauri::Result::Ok(());
            }
        }
    });
    Ok(())
}

fn choose(tauri: &AppHandle, event: MenuEvent) {
    let (app, tauri) = (tauri.state::<Arc<App>>().inner().clone(), tauri.clone());
    let working = app.begin_work();
    // Off the event loop, where making a window would block on Windows.
    tauri::async_runtime::spawn(async move {
        let _working = working;
        match event.id.as_ref() {
            "quit" => tauri.exit(0),
            // If a vault could not be frozen, the window says which is out of reach.
            "freeze" if app.freeze().await.is_ok() => {}
            _ => drop(window::show(&tauri, true)),
        }
    });
}

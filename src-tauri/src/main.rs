//! `sayso-app`: the window. Keys, reviews and signatures are the `signer` and `review` crates' work.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

mod amending;
mod app;
mod bundled;
mod commands;
mod connections;
mod demo;
mod downloads;
mod environment;
mod following;
mod keys;
mod notifying;
mod oversight;
mod pairing;
#[cfg(target_os = "linux")]
mod renewal;
mod settings;
mod setup;
mod showing;
mod state;
mod tray;
mod window;

use std::process::ExitCode;
use std::sync::Arc;

use sayso_protocol::RequestId;
use sayso_vault_client::Home;
use tauri::{AppHandle, Manager, RunEvent, Url};
use tauri_plugin_autostart::ManagerExt;
use tauri_plugin_deep_link::DeepLinkExt;

use app::App;

/// Starts in the tray, with no window, as at login.
const HIDDEN: &str = "--hidden";

fn main() -> ExitCode {
    match run(environment::settle_variables()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("sayso-app: {error}");
            ExitCode::FAILURE
        }
    }
}

/// `announced` is there if the app has started itself again.
fn run(announced: Option<Vec<RequestId>>) -> Result<(), Box<dyn std::error::Error>> {
    #[cfg(target_os = "linux")]
    if announced.is_some() {
        renewal::bury_children();
    }
    environment::check_display()?;
    let app = App::new(Home::locate()?);

    let launched_again = |tauri: &AppHandle, args: Vec<String>, _| {
        let (tauri, working) = (tauri.clone(), tauri.state::<Arc<App>>().begin_work());
        if !args.iter().any(|arg| arg == HIDDEN) {
            tauri::async_runtime::spawn(async move {
                let _working = working;
                window::show(&tauri, args.len() == 1)
            });
        }
    };
    let built = tauri::Builder::default()
        // First, so that a second launch only hands its link to the running app.
        .plugin(tauri_plugin_single_instance::init(launched_again))
        .plugin(tauri_plugin_deep_link::init())
        .plugin(tauri_plugin_notification::init())
        .plugin(tauri_plugin_autostart::Builder::new().arg(HIDDEN).build())
        .manage(app.clone())
        .invoke_handler(commands::handler())
        .setup(move |tauri| {
            let tauri = tauri.handle();
            take_links(tauri, app.clone())?;
            let starts_at_login = tauri.autolaunch().is_enabled().unwrap_or(false);
            app.change(|state| state.starts_at_login = starts_at_login);
            if announced.is_some() {
                tauri::async_runtime::spawn(resume(tauri.clone(), app.clone()));
            } else {
                register_scheme(tauri.clone());
                tauri::async_runtime::spawn(app.clone().start());
            }
            let told = announced.into_iter().flatten().collect();
            tauri::async_runtime::spawn(notifying::follow(tauri.clone(), app, told));
            let has_tray = tray::create(tauri);
            tauri.manage(HasTray(has_tray));
            if !has_tray || !std::env::args().any(|arg| arg == HIDDEN) {
                window::show(tauri, true)?;
            }
            Ok(())
        })
        .on_window_event(window::on_event)
        .build(tauri::generate_context!())?;
    built.run(|tauri, event| match event {
        RunEvent::ExitRequested { code: None, api, .. } if tauri.state::<HasTray>().0 => {
            api.prevent_exit()
        }
        #[cfg(target_os = "macos")]
        RunEvent::Reopen { .. } => drop(window::show(tauri, true)),
        _ => {}
    });
    Ok(())
}

struct HasTray(bool);

/// An app that cannot follow its vaults must not sit in the tray as if it did.
async fn resume(tauri: AppHandle, app: Arc<App>) -> tauri::Result<()> {
    if app.resume().await { Ok(()) } else { window::show(&tauri, false) }
}

fn take_links(tauri: &AppHandle, app: Arc<App>) -> Result<(), Box<dyn std::error::Error>> {
    let receive = move |links: Vec<Url>| {
        for refusal in links.iter().filter_map(|link| app.receive_link(link.as_str()).err()) {
            app.change(|state| state.link_problem = Some((state.version, refusal.into())));
        }
    };
    receive(tauri.deep_link().get_current()?.unwrap_or_default());
    tauri.deep_link().on_open_url(move |event| receive(event.urls()));
    Ok(())
}

/// A macOS bundle declares its scheme. Where registering fails, links can still be pasted.
fn register_scheme(tauri: AppHandle) {
    if cfg!(not(target_os = "macos")) {
        std::thread::spawn(move || {
            if let Err(error) = tauri.deep_link().register_all() {
                eprintln!("sayso-app: sayso:// links will not open this app: {error}");
            }
        });
    }
}

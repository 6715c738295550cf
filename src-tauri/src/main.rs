//! `sayso-app`: the window. Keys, reviews and signatures are the `signer` and `review` crates' work.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

mod app;
mod bundled;
mod commands;
mod environment;
mod following;
mod keys;
mod pairing;
mod setup;
mod showing;
mod state;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use sayso_vault_client::Home;
use tauri::{
    AppHandle, Manager, Url, UserAttentionType, WebviewUrl, WebviewWindowBuilder, WindowEvent,
};
use tauri_plugin_deep_link::DeepLinkExt;

use app::App;

fn main() -> ExitCode {
    environment::remove_debugging_variables();
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("sayso-app: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn std::error::Error>> {
    environment::check_display()?;
    let app = App::new(Home::locate()?);

    tauri::Builder::default()
        // First, so that a second launch only hands its link to the running app.
        .plugin(tauri_plugin_single_instance::init(|tauri, _, _| ask_for_attention(tauri)))
        .plugin(tauri_plugin_deep_link::init())
        .manage(app.clone())
        .invoke_handler(commands::handler())
        .setup(|tauri| {
            take_links(tauri.handle(), app.clone())?;
            tauri::async_runtime::spawn(app.start());
            WebviewWindowBuilder::new(tauri, "main", WebviewUrl::default())
                .title("Sayso")
                .inner_size(1040.0, 720.0)
                .min_inner_size(720.0, 520.0)
                .disable_drag_drop_handler()
                .on_navigation(|url| {
                    url.scheme() == "tauri" || url.host_str() == Some("tauri.localhost")
                })
                .build()?;
            Ok(())
        })
        .on_window_event(|window, event| {
            if let WindowEvent::Focused(_) = event {
                window.state::<Arc<App>>().desk.lock().disturb(Instant::now());
            }
        })
        .run(tauri::generate_context!())?;
    Ok(())
}

fn take_links(tauri: &AppHandle, app: Arc<App>) -> Result<(), Box<dyn std::error::Error>> {
    let receive = move |links: Vec<Url>| {
        for refusal in links.iter().filter_map(|link| app.receive_link(link.as_str()).err()) {
            app.change(|state| state.link_problem = Some((state.version, refusal.into())));
        }
    };
    receive(tauri.deep_link().get_current()?.unwrap_or_default());
    tauri.deep_link().on_open_url(move |event| receive(event.urls()));

    // A macOS bundle declares its scheme. Where registering fails, links can still be pasted.
    let tauri = tauri.clone();
    if cfg!(not(target_os = "macos")) {
        std::thread::spawn(move || {
            if let Err(error) = tauri.deep_link().register_all() {
                eprintln!("sayso-app: sayso:// links will not open this app: {error}");
            }
        });
    }
    Ok(())
}

/// Any program can open a link, so the window asks for attention and never takes the focus.
fn ask_for_attention(tauri: &AppHandle) {
    if let Some(window) = tauri.get_webview_window("main") {
        let _ = window.request_user_attention(Some(UserAttentionType::Informational));
    }
}

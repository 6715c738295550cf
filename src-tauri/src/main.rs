//! `sayso-app`: the window. Keys, reviews and signatures are the `signer` and `review` crates' work.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

mod app;
mod bundled;
mod commands;
mod environment;
mod setup;
mod state;

use std::process::ExitCode;
use std::sync::Arc;

use sayso_vault_client::Home;
use tauri::{Manager, WebviewUrl, WebviewWindowBuilder, WindowEvent};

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
    let app = Arc::new(App::new(Home::locate()?));
    tauri::async_runtime::spawn(app.clone().start());

    tauri::Builder::default()
        .manage(app)
        .invoke_handler(commands::handler())
        .setup(|tauri| {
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
                window.state::<Arc<App>>().disturb();
            }
        })
        .run(tauri::generate_context!())?;
    Ok(())
}

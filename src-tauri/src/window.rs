//! The window. Closing it destroys it, and the app goes on in the tray.

use std::sync::Arc;
use std::time::Instant;

use tauri::{
    AppHandle, Manager, UserAttentionType, WebviewUrl, WebviewWindowBuilder, Window, WindowEvent,
};

use crate::app::App;

const LABEL: &str = "main";

/// Only the person's own act takes the focus. Any program can open a link, which asks for attention.
pub fn show(tauri: &AppHandle, takes_focus: bool) -> tauri::Result<()> {
    match tauri.get_webview_window(LABEL) {
        Some(window) if takes_focus => window.unminimize().and_then(|()| window.set_focus()),
        Some(window) => window.request_user_attention(Some(UserAttentionType::Informational)),
        None => WebviewWindowBuilder::new(tauri, LABEL, WebviewUrl::default())
            .title("Sayso")
            .inner_size(1040.0, 720.0)
            .min_inner_size(720.0, 520.0)
            .focused(takes_focus)
            .disable_drag_drop_handler()
            .on_navigation(|url| {
                url.scheme() == "tauri" || url.host_str() == Some("tauri.localhost")
            })
            .build()
            .map(drop),
    }
}

#[cfg(target_os = "linux")]
pub fn is_open(tauri: &AppHandle) -> bool {
    tauri.get_webview_window(LABEL).is_some()
}

pub fn is_in_front(tauri: &AppHandle) -> bool {
    tauri.get_webview_window(LABEL).is_some_and(|window| window.is_focused().unwrap_or(false))
}

pub fn on_event(window: &Window, event: &WindowEvent) {
    let app = window.state::<Arc<App>>().inner().clone();
    match event {
        WindowEvent::Focused(_) => app.desk.lock().disturb(Instant::now()),
        WindowEvent::Destroyed => {
            app.stop_demo();
            #[cfg(target_os = "linux")]
            tauri::async_runtime::spawn(crate::renewal::when_at_rest(
                window.app_handle().clone(),
                app.clone(),
            ));
            tauri::async_runtime::spawn(async move { app.close().await });
        }
        _ => {}
    }
}

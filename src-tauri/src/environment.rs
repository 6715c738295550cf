//! What the app needs of its surroundings, and what it will not take from them.

/// Each of these would let whoever launches the app script its window, in release builds too.
const DEBUGGING: &[&str] = &[
    #[cfg(not(feature = "automation"))]
    "TAURI_WEBVIEW_AUTOMATION",
    #[cfg(not(feature = "automation"))]
    "WEBKIT_INSPECTOR_SERVER",
    "WEBKIT_INSPECTOR_HTTP_SERVER",
    "WEBKIT_INJECTED_BUNDLE_PATH",
    "GTK_DEBUG",
    "WEBVIEW2_ADDITIONAL_BROWSER_ARGUMENTS",
    "WEBVIEW2_BROWSER_EXECUTABLE_FOLDER",
    "WEBVIEW2_PIPE_FOR_SCRIPT_DEBUGGER",
    "WEBVIEW2_WAIT_FOR_SCRIPT_DEBUGGER",
];

/// On Linux, has text drawn with no graphics driver, which would be most of the app's memory.
/// Whoever has set one of these keeps their own value.
const NO_GRAPHICS_DRIVER: [(&str, &str); 2] =
    [("GDK_GL", "disable"), ("WEBKIT_DISABLE_COMPOSITING_MODE", "1")];

/// Must be the first thing that `main` does.
#[allow(unsafe_code)]
pub fn settle_variables() {
    for name in DEBUGGING {
        // SAFETY: no other thread exists yet, so nothing can be reading the environment.
        unsafe { std::env::remove_var(name) };
    }
    for (name, value) in NO_GRAPHICS_DRIVER {
        if cfg!(target_os = "linux") && std::env::var_os(name).is_none() {
            // SAFETY: as above.
            unsafe { std::env::set_var(name, value) };
        }
    }
}

/// Tauri panics when there is no display, so this asks first.
pub fn check_display() -> Result<(), &'static str> {
    #[cfg(target_os = "linux")]
    gtk::init().map_err(|_| {
        "There is no display to open a window on. Start Sayso from a desktop, or approve in a \
         terminal: run `sayso pair`, and give its link to `sayso-signer pair`."
    })?;
    Ok(())
}

//! What the app needs of its surroundings, and what it will not take from them.

use std::process::Command;
use std::sync::OnceLock;

use sayso_protocol::RequestId;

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

/// Set by an app that starts itself again, to the requests that it has already announced.
const HANDED_OVER: &str = "SAYSO_APP_ANNOUNCED";

static ADDED: OnceLock<Vec<(&str, &str)>> = OnceLock::new();

/// Must be the first thing that `main` does. Returns what was [handed over](hand_over).
#[allow(unsafe_code)]
pub fn settle_variables() -> Option<Vec<RequestId>> {
    let announced = std::env::var(HANDED_OVER).ok();
    for name in DEBUGGING.iter().chain([&HANDED_OVER]) {
        // SAFETY: no other thread exists yet, so nothing can be reading the environment.
        unsafe { std::env::remove_var(name) };
    }
    let is_wanted =
        |(name, _): &(&str, &str)| cfg!(target_os = "linux") && std::env::var_os(name).is_none();
    for (name, value) in
        ADDED.get_or_init(|| NO_GRAPHICS_DRIVER.into_iter().filter(is_wanted).collect())
    {
        // SAFETY: as above.
        unsafe { std::env::set_var(name, value) };
    }
    announced.map(|ids| ids.split(' ').filter_map(|id| id.parse().ok()).collect())
}

#[cfg(target_os = "linux")]
pub fn hand_over<'c>(app: &'c mut Command, announced: &[RequestId]) -> &'c mut Command {
    let ids: Vec<_> = announced.iter().map(RequestId::to_string).collect();
    leave_out_added(app).env(HANDED_OVER, ids.join(" "))
}

/// The variables that the app set for itself are not for the daemon and its targets.
pub fn leave_out_added(command: &mut Command) -> &mut Command {
    ADDED.get().into_iter().flatten().fold(command, |command, (name, _)| command.env_remove(name))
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

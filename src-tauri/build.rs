//! Lists the commands, so that the window can call these and nothing else.

fn main() {
    let commands = &[
        "next_state",
        "start",
        "set_up",
        "open",
        "page",
        "close",
        "approve",
        "deny",
        "lock",
        "try_it",
    ];
    let manifest = tauri_build::AppManifest::new().commands(commands);
    tauri_build::try_build(tauri_build::Attributes::new().app_manifest(manifest))
        .expect("tauri.conf.json is valid");
}

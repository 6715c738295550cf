//! All that the window can ask for. Each command only translates. `build.rs` and
//! `capabilities/main.json` list the same names.

use std::sync::Arc;

use sayso_protocol::{Code, Digest, RequestId, Timestamp, json};
use sayso_vault_client::api::Search;
use serde_json::Value;
use tauri::AppHandle;
use tauri::ipc::{Invoke, Response};
use tauri_plugin_autostart::ManagerExt;

use crate::amending::{Amendment, OfferView};
use crate::app::App;
use crate::connections::Connections;
use crate::settings::Settings;
use crate::state::{Line, Problem};

macro_rules! commands {
    ($(fn $name:ident($app:ident $(, $arg:ident: $kind:ty)*) -> $answer:ty $body:block)*) => {
        $(
            #[tauri::command]
            async fn $name(shared: tauri::State<'_, Arc<App>> $(, $arg: $kind)*) -> Result<$answer, Problem> {
                let ($app, _working) = (shared.inner().clone(), shared.begin_work());
                let answer = $body;
                Ok(answer)
            }
        )*

        pub fn handler() -> impl Fn(Invoke) -> bool + Send + Sync {
            tauri::generate_handler![next_state, $($name),*]
        }
    };
}

/// Waits for a state other than the one that the window has, so it needs no event permission. It is
/// not counted as work, since a closed window leaves its last wait behind.
#[tauri::command]
async fn next_state(
    app: tauri::State<'_, Arc<App>>,
    known: Option<u64>,
) -> Result<Response, Problem> {
    let mut states = app.state.subscribe();
    let state = states.wait_for(|state| Some(state.version) != known).await;
    Ok(Response::new(json::text_of(&*state.expect("the app outlives its window"))))
}

commands! {
    fn start(app) -> () { app.start().await }
    fn set_up(app, name: String, passphrase: String, recovery: bool) -> () {
        app.set_up(&name, passphrase.into(), recovery).await?
    }
    fn try_it(app) -> () { app.try_it().await }

    fn open(app, vault: Digest, id: RequestId) -> Response { Response::new(app.open(vault, id).await?) }
    fn page(app, digest: Digest, index: usize) -> Response { Response::new(app.page(digest, index)?) }
    fn close(app) -> () { app.close().await }
    fn offer(app, digest: Digest) -> Option<OfferView> { app.standing_offer(digest).await? }
    fn approve(app, digest: Digest, passphrase: Option<String>, amendment: Option<Amendment>) -> RequestId {
        app.approve(digest, passphrase.map(Into::into), amendment).await?
    }
    fn approve_with_passkey(app, digest: Digest, amendment: Option<Amendment>) -> RequestId {
        app.approve_with_passkey(digest, amendment).await?
    }
    fn deny(app, vault: Digest, id: RequestId, reason: Option<String>) -> () {
        app.vault(vault)?.deny(id, reason).await?
    }

    fn freeze(app) -> () { app.freeze().await? }
    fn thaw(app, vault: Digest, at: Timestamp) -> () { app.thaw(vault, at).await? }
    fn accept_history(app, vault: Digest, passphrase: String) -> () {
        app.accept_history(vault, passphrase.into()).await?
    }
    fn end_standing(app, vault: Digest, id: RequestId) -> () { app.vault(vault)?.end_standing(id).await? }
    fn history(app, vault: Digest, search: Search) -> Vec<Line> { app.history(vault, search).await? }
    fn recall(app, vault: Digest, id: RequestId) -> Response { Response::new(app.recall(vault, id).await?) }
    fn export(app, vault: Digest, search: Search) -> String { app.export(vault, search).await? }

    fn connections(app) -> Connections { app.connections().await? }
    fn protect(app, file: Option<String>, on: bool) -> () { app.protect(file, on).await? }
    fn switch_hook(app, on: bool) -> () { app.switch_hook(on).await? }
    fn add_agent(app, url: String, files: Vec<String>) -> String { app.add_agent(&url, &files).await? }
    fn reopen(app, vault: Digest, key: Digest) -> () { app.reopen(vault, key).await? }

    fn start_demo(app) -> Value { app.start_demo().await? }
    fn order_demo(app, vault: Digest, scene: Option<String>) -> () { app.order_demo(vault, scene)? }
    fn next_in_demo(app, vault: Digest) -> Value { app.next_in_demo(vault).await? }
    fn stop_demo(app) -> () { app.stop_demo() }

    fn start_at_login(app, tauri: AppHandle, on: bool) -> () {
        let done = if on { tauri.autolaunch().enable() } else { tauri.autolaunch().disable() };
        done.map_err(|error| Code::Internal.because(format!("The system refused: {error}.")).then(""))?;
        app.change(|state| state.starts_at_login = on);
    }
    fn lock(app) -> () { app.lock() }
    fn save_settings(app, settings: Settings) -> () { app.save_settings(settings)? }
    fn change_passphrase(app, old: String, new: String) -> () {
        app.change_passphrase(old.into(), new.into()).await?
    }
    fn add_passkey(app, vault: Digest, passphrase: String) -> Option<String> {
        app.add_passkey(vault, passphrase.into()).await?
    }
    fn add_recovery_key(app, vault: Digest, passphrase: String) -> () {
        app.add_recovery_key(vault, passphrase.into()).await?
    }
    fn start_over(app) -> () { app.start_over()? }

    fn receive_link(app, link: String) -> () { app.receive_link(&link)? }
    fn accept_offer(app, vault: Digest, name: String, passphrase: String) -> () {
        app.accept_offer(vault, &name, passphrase.into()).await?
    }
    fn confirm_code(app) -> () { app.confirm_code().await? }
    fn use_recovery_key(app, key: String) -> () { app.use_recovery_key(&key).await? }
    fn cancel_pairing(app) -> () { app.cancel_pairing().await }
    fn unpair(app, vault: Digest) -> () { app.unpair(vault).await? }
}

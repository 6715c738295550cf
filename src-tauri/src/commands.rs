//! All that the window can ask for. Each command only translates. `build.rs` and
//! `capabilities/main.json` list the same names.

use std::sync::Arc;

use sayso_protocol::{Digest, RequestId, json};
use tauri::ipc::{Invoke, Response};

use crate::app::App;
use crate::keys::Settings;
use crate::state::Problem;

macro_rules! commands {
    ($($(#[$doc:meta])* fn $name:ident($app:ident $(, $arg:ident: $kind:ty)*) -> $answer:ty $body:block)*) => {
        $(
            $(#[$doc])*
            #[tauri::command]
            async fn $name(shared: tauri::State<'_, Arc<App>> $(, $arg: $kind)*) -> Result<$answer, Problem> {
                let $app = shared.inner().clone();
                let answer = $body;
                Ok(answer)
            }
        )*

        pub fn handler() -> impl Fn(Invoke) -> bool + Send + Sync {
            tauri::generate_handler![$($name),*]
        }
    };
}

commands! {
    /// Waits for a state other than the one that the window has, so it needs no event permission.
    fn next_state(app, known: Option<u64>) -> Response {
        let mut states = app.state.subscribe();
        let state = states.wait_for(|state| Some(state.version) != known).await;
        Response::new(json::text_of(&*state.expect("the app outlives its window")))
    }
    fn start(app) -> () { app.start().await }
    fn set_up(app, name: String, passphrase: String, recovery: bool) -> () {
        app.set_up(&name, passphrase.into(), recovery).await?
    }
    fn try_it(app) -> () { app.try_it().await }

    fn open(app, vault: Digest, id: RequestId) -> Response { Response::new(app.open(vault, id).await?) }
    fn page(app, digest: Digest, index: usize) -> Response { Response::new(app.page(digest, index)?) }
    fn close(app) -> () { app.close().await }
    fn approve(app, digest: Digest, passphrase: Option<String>) -> () {
        app.approve(digest, passphrase.map(Into::into)).await?
    }
    fn approve_with_passkey(app, digest: Digest) -> () { app.approve_with_passkey(digest).await? }
    fn deny(app, vault: Digest, id: RequestId, reason: Option<String>) -> () {
        app.vault(vault)?.deny(id, reason).await?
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

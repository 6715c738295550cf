//! All that the window can ask for. Each command only translates.

use std::sync::Arc;

use sayso_protocol::{Digest, RequestId, json};
use tauri::ipc::{Invoke, Response};

use crate::app::App;
use crate::state::Problem;

type Shared<'a> = tauri::State<'a, Arc<App>>;
type Answer<T = ()> = Result<T, Problem>;

pub fn handler() -> impl Fn(Invoke) -> bool + Send + Sync {
    tauri::generate_handler![
        next_state, start, set_up, open, page, close, approve, deny, lock, try_it
    ]
}

/// Waits for a state other than the one that the window has, so the window needs no event permission.
#[tauri::command]
async fn next_state(app: Shared<'_>, known: Option<u64>) -> Answer<Response> {
    let mut states = app.state.subscribe();
    let state = states.wait_for(|state| Some(state.version) != known).await;
    Ok(Response::new(json::text_of(&*state.expect("the app outlives its window"))))
}

#[tauri::command]
async fn start(app: Shared<'_>) -> Answer {
    app.inner().clone().start().await;
    Ok(())
}

#[tauri::command]
async fn set_up(app: Shared<'_>, name: String, passphrase: String) -> Answer {
    Ok(app.inner().clone().set_up(&name, passphrase.into()).await?)
}

#[tauri::command]
async fn open(app: Shared<'_>, vault: Digest, id: RequestId) -> Answer<Response> {
    Ok(Response::new(app.open(vault, id).await?))
}

#[tauri::command]
async fn page(app: Shared<'_>, digest: Digest, index: usize) -> Answer<Response> {
    Ok(Response::new(app.page(digest, index)?))
}

#[tauri::command]
async fn close(app: Shared<'_>) -> Answer {
    app.close().await;
    Ok(())
}

#[tauri::command]
async fn approve(app: Shared<'_>, digest: Digest, passphrase: Option<String>) -> Answer {
    Ok(app.approve(digest, passphrase.map(Into::into)).await?)
}

#[tauri::command]
async fn deny(app: Shared<'_>, vault: Digest, id: RequestId, reason: Option<String>) -> Answer {
    Ok(app.deny(vault, id, reason).await?)
}

#[tauri::command]
fn lock(app: Shared<'_>) {
    app.keep_key(None);
}

#[tauri::command]
async fn try_it(app: Shared<'_>) -> Answer {
    app.try_it().await;
    Ok(())
}

//! Giving a closed window's memory back. On Linux, WebKit keeps its network process and its caches
//! for as long as a program runs, and they are half of the app's memory. So once nothing would be
//! lost, the app starts again in the tray, as the same process.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use sayso_protocol::RequestId;
use tauri::{AppHandle, Manager};
use tokio::sync::oneshot;

use crate::app::App;
use crate::state::{Phase, Sample, State};
use crate::{environment, notifying, window};

/// Longer than a notification can be held back, so by then each waiting request has had its own.
const QUIET: Duration = notifying::QUIET.saturating_mul(2);
/// Their ids must fit in a variable.
const MOST_WAITING: usize = 1000;

/// Ends if a window is opened first.
pub async fn when_at_rest(tauri: AppHandle, app: Arc<App>) {
    let mut states = app.state.subscribe();
    loop {
        app.work.closed().await;
        let (version, is_resting) = {
            let state = states.borrow_and_update();
            (state.version, at_rest(&state).is_some())
        };
        if !is_resting {
            let _ = states.changed().await;
        } else if tokio::time::timeout(QUIET, states.changed()).await.is_err() {
            let (handle, (tell, told)) = (tauri.clone(), oneshot::channel());
            // On the main thread, so that no window is made meanwhile.
            let _ = tauri.run_on_main_thread(move || drop(tell.send(try_now(&handle, version))));
            if let Ok(Err(error)) = told.await {
                return eprintln!("sayso-app: the window's memory is not given back: {error}");
            }
        }
        if window::is_open(&tauri) {
            return;
        }
    }
}

/// The waiting requests, if a new start would find all else as it is now.
fn at_rest(state: &State) -> Option<Vec<RequestId>> {
    let waiting = state.vaults.iter().flat_map(|vault| &vault.waiting).map(|line| line.id);
    let is_resting = matches!(state.phase, Phase::Ready { .. })
        && !state.unlocked
        && !matches!(state.sample, Sample::Running)
        && state.vaults.iter().all(|vault| vault.is_connected)
        && waiting.clone().count() <= MOST_WAITING;
    is_resting.then(|| waiting.collect())
}

/// Returns only if it is too soon after all, or has failed.
#[allow(unsafe_code)]
fn try_now(tauri: &AppHandle, version: u64) -> std::io::Result<()> {
    // It has no such path once an upgrade has replaced it.
    let program = std::env::current_exe()?.canonicalize()?;
    let app = tauri.state::<Arc<App>>();
    let state = app.state.borrow();
    let is_undisturbed =
        state.version == version && app.work.is_closed() && !window::is_open(tauri);
    let Some(waiting) = at_rest(&state).filter(|_| is_undisturbed) else { return Ok(()) };
    let error = environment::hand_over(Command::new(program).arg(crate::HIDDEN), &waiting).exec();
    // SAFETY: it sets no handler. A failed `exec` leaves a write to a closed socket fatal.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    Err(error)
}

/// WebKit's processes end as the app starts again, and are still its children. Must be called before
/// any other is started.
#[allow(unsafe_code)]
pub fn bury_children() {
    let children = std::fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
    for child in children.split_whitespace().filter_map(|id| id.parse().ok()) {
        // SAFETY: the status is not asked for, so no pointer is written to.
        std::thread::spawn(move || unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) });
    }
}

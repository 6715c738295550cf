//! Running the programs that are installed beside the app.

use std::ffi::OsStr;
use std::process::{Output, Stdio};

use sayso_protocol::{Code, Refusal};
use tokio::process::Command;

/// What the program printed, or else what it said went wrong.
pub async fn run(program: &str, args: &[impl AsRef<OsStr>]) -> Result<String, String> {
    let (printed, problem) = output(program, args).await;
    problem.map_or(Ok(printed), Err)
}

/// What it printed, and what it said went wrong if it failed.
pub async fn output(program: &str, args: &[impl AsRef<OsStr>]) -> (String, Option<String>) {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    match start(program, args).await {
        Ok(output) => {
            (text(&output.stdout), (!output.status.success()).then(|| text(&output.stderr)))
        }
        Err(problem) => (String::new(), Some(problem)),
    }
}

/// It uses this home's own vault.
pub fn command(program: &str, args: &[impl AsRef<OsStr>]) -> std::io::Result<Command> {
    let file = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    let mut command = Command::new(std::env::current_exe()?.with_file_name(file));
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        command.creation_flags(CREATE_NO_WINDOW);
    }
    command.args(args).env_remove("SAYSO_VAULT").stdin(Stdio::null());
    crate::environment::leave_out_added(command.as_std_mut());
    Ok(command)
}

async fn start(program: &str, args: &[impl AsRef<OsStr>]) -> Result<Output, String> {
    let output = async { command(program, args)?.output().await };
    output.await.map_err(|error| {
        format!("{program}, which should be beside the app, cannot be run: {error}.")
    })
}

pub async fn sayso(args: &[&str]) -> Result<String, Refusal> {
    run("sayso", args).await.map_err(|said| {
        Code::VaultUnavailable.because(said).then("Put that right, then try again.")
    })
}

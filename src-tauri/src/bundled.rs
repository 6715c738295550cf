//! Running the programs that are installed beside the app.

use std::ffi::OsStr;
use std::process::Stdio;

use sayso_protocol::{Code, Refusal};

/// What the program printed, or else what it said went wrong. It uses this home's own vault.
pub async fn run(program: &str, args: &[impl AsRef<OsStr>]) -> Result<String, String> {
    let path = std::env::current_exe().map_err(|error| error.to_string())?;
    let path = path.with_file_name(format!("{program}{}", std::env::consts::EXE_SUFFIX));
    let mut command = tokio::process::Command::new(&path);
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        command.creation_flags(CREATE_NO_WINDOW);
    }
    let output = command.args(args).env_remove("SAYSO_VAULT").stdin(Stdio::null()).output().await;
    let output = output.map_err(|error| format!("{} cannot be run: {error}.", path.display()))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

pub async fn sayso(args: &[&str]) -> Result<String, Refusal> {
    run("sayso", args).await.map_err(|said| {
        Code::VaultUnavailable.because(said).then("Put that right, then try again.")
    })
}

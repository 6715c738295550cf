//! The app's own settings, and the file that keeps them.

use std::time::Duration;

use sayso_protocol::{Code, Refusal};
use sayso_vault_client::home;
use serde::{Deserialize, Serialize};

use crate::app::App;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    lock_after_seconds: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { lock_after_seconds: 15 * 60 }
    }
}

fn settings_failed(error: std::io::Error) -> Refusal {
    Code::Internal
        .because(format!("The app's settings cannot be used: {error}."))
        .then("Mend or remove that file.")
}

impl App {
    pub fn load_settings(&self) -> Result<(), Refusal> {
        let settings =
            home::read_json(&self.folder.join("settings.json")).map_err(settings_failed)?;
        self.change(|state| state.settings = settings.unwrap_or_default());
        Ok(())
    }

    pub fn save_settings(&self, settings: Settings) -> Result<(), Refusal> {
        home::write_json(&self.folder.join("settings.json"), &settings).map_err(settings_failed)?;
        self.load_settings()
    }

    pub fn idle_limit(&self) -> Duration {
        Duration::from_secs(self.state.borrow().settings.lock_after_seconds)
    }
}

//! `sayso.toml`. With no file, everything has a safe default. An unknown key is an error.

mod attestation;
mod target;
mod values;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sayso_vault_client::Home;
use serde::Deserialize;

pub use target::TargetConfig;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub vault: VaultConfig,
    pub bridge: BridgeConfig,
    pub targets: BTreeMap<String, TargetConfig>,
    /// Relative paths in the file start here.
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VaultConfig {
    pub listen: Option<SocketAddr>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BridgeConfig {
    pub listen: Option<SocketAddr>,
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
    #[serde(with = "humantime_serde")]
    pub expiry: Duration,
}

impl Default for BridgeConfig {
    fn default() -> Self {
        Self { listen: None, hold: Duration::from_secs(45), expiry: Duration::from_secs(600) }
    }
}

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let file = home.config_file();
        let load = || {
            let text = match std::fs::read_to_string(&file) {
                Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
                text => text?,
            };
            let config: Self = toml::from_str(&text)?;
            config.check().map(|()| config)
        };
        let config = load().with_context(|| file.display().to_string())?;
        Ok(Self { folder: file.with_file_name(""), ..config })
    }

    fn check(&self) -> Result<()> {
        ensure!(
            self.bridge.listen.is_none_or(|address| address.ip().is_loopback()),
            "[bridge] listen must be a loopback address, because the HTTP front has no TLS."
        );
        ensure!(
            self.bridge.expiry >= Duration::from_secs(1),
            "[bridge] expiry must be at least 1s."
        );
        self.targets.iter().try_for_each(|(name, target)| {
            target.check(name).with_context(|| format!("[targets.{name}]"))
        })
    }
}

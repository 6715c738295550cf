//! The keys that the guard's owner chose to trust. The file is read for every mutation, so taking a
//! key out of it holds at once.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use sayso_protocol::trust::{NamedKey, PublicKeys};
use sayso_protocol::{Code, Digest, Json, Refusal, VaultKey, Verifier};

pub(crate) struct Trusted {
    pub vault: VaultKey,
    pub approvers: HashMap<Digest, (NamedKey, Verifier)>,
}

pub struct KeyFile {
    path: PathBuf,
    /// The bytes that were last parsed, and what they gave.
    parsed: Mutex<Option<(Vec<u8>, Arc<Trusted>)>>,
}

impl KeyFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, parsed: Mutex::default() }
    }

    pub fn approvers(&self) -> Result<Vec<NamedKey>, Refusal> {
        Ok(self.current()?.approvers.values().map(|(named, _)| named.clone()).collect())
    }

    /// A file that cannot be read trusts nobody.
    pub(crate) fn current(&self) -> Result<Arc<Trusted>, Refusal> {
        let unusable = |why: String| {
            Code::KeyUnavailable
                .because(format!("The guard's {} cannot be used. {why}", self.path.display()))
                .then(
                    "Its owner must put the output of `sayso keys`, from the vault's host, there.",
                )
        };
        let bytes = std::fs::read(&self.path).map_err(|error| unusable(format!("{error}.")))?;
        let mut parsed = self.parsed.lock();
        if let Some((_, trusted)) = parsed.as_ref().filter(|(known, _)| *known == bytes) {
            return Ok(trusted.clone());
        }
        let trusted = parse(&bytes).map_err(|refusal| unusable(refusal.cause))?;
        Ok(parsed.insert((bytes, Arc::new(trusted))).1.clone())
    }
}

fn parse(bytes: &[u8]) -> Result<Trusted, Refusal> {
    let PublicKeys { vault, approvers } = Json::parse_file(bytes)?.decode()?;
    let entry = |named: NamedKey| named.key.verifier().map(|key| (key.id(), (named, key)));
    Ok(Trusted { vault, approvers: approvers.into_iter().map(entry).collect::<Result<_, _>>()? })
}

//! Looking back and stepping in: the history, the freeze, and looking at a pin again.

use std::io::{BufWriter, Write};

use sayso_protocol::{Code, Digest, Refusal, RequestId, Timestamp};
use sayso_signer::Vault;
use sayso_vault_client::api::Search;

use crate::app::App;
use crate::state::{Line, Wanted};

impl App {
    pub async fn freeze(&self) -> Result<(), Refusal> {
        Vault::freeze_all(&self.all_vaults()).await
    }

    /// Lifting a freeze is a request like any other, which this puts on the screen.
    pub async fn thaw(&self, vault: Digest, frozen_at: Timestamp) -> Result<(), Refusal> {
        let id = self.vault(vault)?.thaw(frozen_at).await?.request().id;
        self.want(id);
        Ok(())
    }

    pub async fn reopen(&self, vault: Digest, key: Digest) -> Result<(), Refusal> {
        self.want(self.vault(vault)?.reopen(key).await?);
        Ok(())
    }

    /// Asks the window to open a request.
    pub fn want(&self, id: RequestId) {
        self.change(|state| state.wanted = Some(Wanted { id, at: state.version }));
    }

    pub async fn history(&self, vault: Digest, search: Search) -> Result<Vec<Line>, Refusal> {
        let entries = self.vault(vault)?.history(&search).await?;
        Ok(entries.into_iter().map(|entry| Line::new(vault, entry)).collect())
    }

    /// Writes the matches to a new private file among the downloads, and says where.
    pub async fn export(&self, vault: Digest, search: Search) -> Result<String, Refusal> {
        let failed = |error: std::io::Error| {
            Code::Internal
                .because(format!("The export cannot be written: {error}."))
                .then("Check the disk.")
        };
        let path = crate::downloads::new_file(&self.folder, "history", "jsonl");
        let file = tempfile::NamedTempFile::new_in(path.with_file_name("")).map_err(failed)?;
        let mut out = BufWriter::new(file.as_file());
        let count = self.vault(vault)?.export(search, &mut out).await?;
        out.flush().map_err(failed)?;
        drop(out);
        file.persist_noclobber(&path).map_err(|it| failed(it.error))?;
        Ok(format!(
            "Saved {count} {} in {}",
            if count == 1 { "request" } else { "requests" },
            path.display()
        ))
    }
}

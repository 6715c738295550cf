//! One client's configuration file: reading it, and replacing it safely.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use sayso_protocol::json::text_of;
use sayso_protocol::{Digest, Timestamp};
use sayso_vault_client::home;
use serde::Serialize;

use crate::document::{Format, Node, Splice, line_end};
use crate::entry::Entry;
use crate::{Client, Error, Launcher, Server, Standing};

pub struct ConfigFile {
    pub client: Client,
    pub path: PathBuf,
    /// The person named it, so it may be changed even if git tracks it.
    is_named: bool,
}

pub enum Action<'a> {
    Look,
    Protect(&'a Launcher),
    Unprotect,
    /// Adds a server for a target that `sayso.toml` has.
    Add(&'a Launcher, &'a str),
}

#[derive(Serialize)]
pub struct Report {
    pub client: Client,
    pub path: PathBuf,
    /// As they are now, or would be.
    pub servers: Vec<Server>,
    /// It needs a change, and was left alone: others would get this machine's paths with it.
    pub is_tracked: bool,
    pub problem: Option<String>,
    /// The members that go (`-`) and come (`+`). Nothing else is shown, as these files hold secrets.
    pub changes: Vec<(char, String)>,
    pub backup: Option<PathBuf>,
}

impl ConfigFile {
    pub fn named(path: PathBuf) -> Self {
        Self { client: Client::of(&path), path, is_named: true }
    }

    pub(crate) fn found(client: Client, path: PathBuf) -> Self {
        Self { client, path, is_named: false }
    }

    fn format(&self) -> Format {
        if self.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) {
            Format::Toml
        } else {
            Format::Json
        }
    }

    /// The projects that Claude Code's file names.
    pub(crate) fn projects(&self) -> Vec<PathBuf> {
        let root = read(&self.path).and_then(|text| Node::parse(&text, Format::Json));
        let projects = root.iter().filter_map(|root| root.get("projects")).flat_map(Node::members);
        projects.map(|it| PathBuf::from(&it.key)).filter(|it| it.is_absolute()).collect()
    }

    /// With no folder for backups, nothing is written.
    pub fn carry_out(&self, action: &Action, backups: Option<&Path>) -> Report {
        let (client, path) = (self.client, self.path.clone());
        let mut report = Report {
            client,
            path,
            servers: vec![],
            is_tracked: false,
            problem: None,
            changes: vec![],
            backup: None,
        };
        report.problem =
            self.attempt(action, backups, &mut report).err().map(|error| error.to_string());
        report
    }

    fn attempt(
        &self,
        action: &Action,
        backups: Option<&Path>,
        report: &mut Report,
    ) -> Result<(), Error> {
        let before = read(&self.path)?;
        let root = Node::parse(&before, self.format())?;
        let entries = Entry::all(&before, &root);
        report.servers = entries.iter().map(Entry::describe).collect();
        let splices = match action {
            Action::Look => vec![],
            Action::Protect(launcher) => {
                entries.iter().flat_map(|it| it.wrap(self.client, launcher)).collect()
            }
            Action::Unprotect => entries.iter().flat_map(Entry::unwrap).collect(),
            Action::Add(_, name)
                if entries.iter().any(|it| it.member.key == *name && it.project.is_none()) =>
            {
                return Err(Error::NameTaken(name.to_string()));
            }
            Action::Add(launcher, name) => vec![self.addition(&before, &root, launcher, name)?],
        };
        // Undoing a change needs no naming: whoever made it has named the file once.
        report.is_tracked = !splices.is_empty()
            && !self.is_named
            && !matches!(action, Action::Unprotect)
            && is_tracked(&self.path);
        if splices.is_empty() || report.is_tracked {
            return Ok(());
        }
        let after = Splice::apply(&before, splices);
        let new_root = Node::parse(&after, self.format())?;
        let new_entries = Entry::all(&after, &new_root);
        let servers: Vec<Server> = new_entries.iter().map(Entry::describe).collect();
        // An entry that does not read back as wrapped could not be unwrapped either.
        let is_missed = servers.iter().any(|it| it.standing == Standing::Unprotected);
        if is_missed && matches!(action, Action::Protect(_)) {
            return Err(Error::Irreversible);
        }
        report.backup =
            backups.map(|backups| replace(&self.path, &before, &after, backups)).transpose()?;
        let pairs = entries.iter().map(Entry::launch).zip(new_entries.iter().map(Entry::launch));
        for (old, new) in
            pairs.filter(|(old, new)| old != new && entries.len() == new_entries.len())
        {
            let signed = |sign, members: Vec<String>| members.into_iter().map(move |it| (sign, it));
            report.changes.extend(signed('-', old).chain(signed('+', new)));
        }
        report.servers = servers;
        Ok(())
    }

    fn addition(
        &self,
        text: &str,
        root: &Node,
        launcher: &Launcher,
        name: &str,
    ) -> Result<Splice, Error> {
        let args: Vec<_> =
            ["mcp", name].into_iter().chain(launcher.options.iter().map(String::as_str)).collect();
        let (name, command, args, end) =
            (text_of(name), text_of(&launcher.program), text_of(&args), line_end(text));
        if self.format() == Format::Toml {
            return Ok(Splice::insert(
                text.len(),
                format!("{end}[mcp_servers.{name}]{end}command = {command}{end}args = {args}{end}"),
            ));
        }
        let place: &[_] = match self.client {
            _ if root.get("servers").is_some() => &["servers"],
            Client::VsCode if self.path.ends_with("settings.json") => &["mcp", "servers"],
            Client::VsCode if self.path.ends_with("mcp.json") => &["servers"],
            _ => &["mcpServers"],
        };
        let entry = format!(
            "{end}    {name}: {{ \"type\": \"stdio\", \"command\": {command}, \"args\": {args} }}"
        );
        root.prepend(place, entry, false)
    }
}

pub(crate) fn read(path: &Path) -> Result<String, Error> {
    String::from_utf8(std::fs::read(path)?).map_err(|_| Error::NotUtf8)
}

/// Whether git tracks the file, or the link to it. With no git to ask, any file in a repository counts.
fn is_tracked(path: &Path) -> bool {
    let is_listed = |path: &PathBuf| {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return false };
        let mut git = Command::new("git");
        // A repository's own configuration could name a program to run.
        git.args([
            "-c",
            "core.fsmonitor=false",
            "--literal-pathspecs",
            "ls-files",
            "--error-unmatch",
            "--",
        ])
        .arg(name);
        folder.ancestors().any(|it| it.join(".git").exists())
            && git
                .current_dir(folder)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()
                .map_or(true, |it| it.code() != Some(1))
    };
    [path.to_owned()].into_iter().chain(path.canonicalize()).any(|path| is_listed(&path))
}

/// Replaces the file that `path` leads to in one step, and returns where its old text is kept.
pub(crate) fn replace(
    path: &Path,
    before: &str,
    after: &str,
    backups: &Path,
) -> Result<PathBuf, Error> {
    let real = path.canonicalize()?;
    let metadata = real.metadata()?;
    if metadata.permissions().readonly() {
        return Err(Error::ReadOnly);
    }
    let (name, folder) =
        (real.file_name().unwrap_or_default().to_string_lossy(), real.parent().unwrap_or(&real));
    let place = Digest::of(real.as_os_str().as_encoded_bytes()).to_string();
    // These files hold secrets, so their copies are private.
    let backup =
        backups.join(format!("{}-{place:.8}-{name}", Timestamp::from(SystemTime::now()).0));
    home::write_private(&backup, before.as_bytes())?;

    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(after.as_bytes())?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        std::os::unix::fs::fchown(new.as_file(), Some(metadata.uid()), Some(metadata.gid()))?;
    }
    new.as_file().set_permissions(metadata.permissions())?;
    new.as_file().sync_all()?;
    if read(&real)? != before {
        return Err(Error::Raced);
    }
    new.persist(&real).map_err(std::io::Error::from)?;
    Ok(backup)
}

//! Paths: where one leads once `..` is resolved, and whether that is somewhere that matters. This
//! reads the text alone, and knows nothing of links on the target's disk.

use crate::HazardKind::{PathEscape, SensitivePath};
use crate::hazard::Findings;

/// Each entry is a run of components, in lower case. One that starts with `/` must start the path,
/// and `*` ends a prefix.
const SECRETS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker/config.json",
    ".config/gcloud",
    ".config/gh",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    ".cargo/credentials*",
    ".password-store",
    "id_rsa",
    "id_ed25519",
    "id_ecdsa",
    "authorized_keys*",
    "library/keychains",
    ".local/share/keyrings",
    "/etc/shadow",
    "/etc/gshadow",
    "/etc/ssh",
    "/etc/ssl/private",
    "/proc/self/environ",
    "/run/secrets",
    "/var/run/secrets",
];
const RUNS_LATER: &[&str] = &[
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".envrc",
    ".vscode/tasks.json",
    ".config/fish",
    ".git/hooks",
    ".git/config",
    ".gitconfig",
    ".config/autostart",
    ".config/systemd",
    "library/launchagents",
    "library/launchdaemons",
    "programs/startup",
    "microsoft.powershell_profile.ps1",
    "/etc/cron*",
    "/var/spool/cron",
    "/etc/systemd",
    "/etc/init.d",
    "/etc/rc.local",
    "/etc/profile*",
    "/etc/bash.bashrc",
    "/etc/environment",
    "/etc/ld.so*",
];
const SYSTEM: &[&str] = &[
    "/etc/passwd",
    "/etc/group",
    "/etc/sudoers*",
    "/etc/pam.d",
    "/etc/hosts",
    "/etc/resolv.conf",
    "/etc/fstab",
    "/boot",
    "/bin",
    "/sbin",
    "/usr/bin",
    "/usr/sbin",
    "/usr/local/bin",
    "/dev/sd*",
    "/dev/nvme*",
    "/dev/disk*",
    "/var/run/docker.sock",
    "/windows",
];
const AGENT_SETTINGS: &[&str] = &[
    "claude_desktop_config.json",
    "mcp.json",
    ".mcp.json",
    "mcp_config.json",
    ".claude.json",
    ".claude/settings*",
    ".codex/config.toml",
    ".gemini/settings.json",
    "sayso.toml",
    ".local/share/sayso",
    "application support/sayso",
];

/// A folder that is moved to one of these names brings its files with it.
const HOLDERS: &[&str] = &[
    ".git", ".claude", ".codex", ".cursor", ".gemini", ".vscode", ".config", ".cargo", ".docker",
    ".local",
];

pub(crate) struct Resolved {
    /// `/`, a drive, `~/`, or nothing for a relative path.
    root: String,
    parts: Vec<String>,
    /// How many `..` it has, and how many of them lead out of a relative path's start.
    climbs: usize,
    outside: usize,
    /// The fewest parts that any `..` left.
    shallowest: usize,
    separator: &'static str,
}

impl Resolved {
    pub fn of(written: &str) -> Self {
        let decode = |text: &str| {
            percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
        };
        let is_encoded = written.starts_with("file:")
            || ["%2e", "%2f", "%5c", "%252e"]
                .iter()
                .any(|it| written.to_ascii_lowercase().contains(it));
        let text = if is_encoded { decode(&decode(written)) } else { written.to_owned() };
        let schemes = ["file://localhost", "file://", "file:"];
        let text = schemes.into_iter().find_map(|it| text.strip_prefix(it)).unwrap_or(&text);
        let mut parts = text.split(['/', '\\']).peekable();
        let is_root = |first: &&str| {
            ["", "~", "$HOME", "${HOME}"].contains(first)
                || first.len() == 2 && first.ends_with(':')
        };
        let separator = if text.contains('\\') { "\\" } else { "/" };
        let root =
            parts.next_if(is_root).map(|root| format!("{root}{separator}")).unwrap_or_default();

        let mut path =
            Self { root, parts: vec![], climbs: 0, outside: 0, shallowest: usize::MAX, separator };
        for part in parts.filter(|part| !["", "."].contains(part)) {
            if part != ".." {
                path.parts.push(part.to_owned());
                continue;
            }
            path.climbs += 1;
            path.outside += usize::from(path.parts.pop().is_none());
            path.shallowest = path.shallowest.min(path.parts.len());
        }
        path
    }

    /// Where it leads, if that differs from how it reads.
    pub fn shown(&self) -> Option<String> {
        let outside = if self.root.is_empty() { self.outside } else { 0 };
        let parts: Vec<_> = std::iter::repeat_n("..", outside)
            .chain(self.parts.iter().map(String::as_str))
            .collect();
        (self.climbs > outside).then(|| self.root.clone() + &parts.join(self.separator))
    }

    /// One step back inside a project is ordinary. Leaving the start of a relative path is not, nor
    /// is climbing twice, or to near the root.
    fn escapes(&self) -> bool {
        self.outside > 0
            || !self.root.is_empty()
                && (self.climbs > 1 || self.shallowest <= if self.root.len() == 2 { 0 } else { 2 })
    }

    fn is_in(&self, places: &[&str]) -> bool {
        // A path that climbs out of its start may reach the root.
        let is_rooted =
            self.outside > 0 || !self.root.is_empty() && !self.root.starts_with(['~', '$']);
        let parts: Vec<_> = self.parts.iter().map(|part| part.to_lowercase()).collect();
        let from_root = parts.strip_prefix(&["private".to_owned()]).unwrap_or(&parts);
        places.iter().any(|place| {
            let wanted: Vec<_> = place.trim_start_matches('/').split('/').collect();
            let fits = |run: &[String]| {
                let same = |(part, want): (&String, &&str)| {
                    want.strip_suffix('*').map_or(part == want, |prefix| part.starts_with(prefix))
                };
                run.iter().zip(&wanted).all(same)
            };
            match place.starts_with('/') {
                true => is_rooted && from_root.get(..wanted.len()).is_some_and(fits),
                false => parts.windows(wanted.len()).any(fits),
            }
        })
    }

    fn is_env_file(&self) -> bool {
        let is_sample = |name: &str| {
            ["example", "sample", "template", "dist"].iter().any(|it| name.ends_with(it))
        };
        self.parts
            .last()
            .map(|name| name.to_lowercase())
            .is_some_and(|name| name == ".env" || name.starts_with(".env.") && !is_sample(&name))
    }

    pub fn holds_secrets(&self) -> bool {
        self.is_in(SECRETS) && !self.parts.last().is_some_and(|name| name.ends_with(".pub"))
    }

    /// Why it matters that something is written here, or read from here.
    pub fn sensitivity(&self) -> Option<&'static str> {
        [
            (
                self.is_in(SECRETS) || self.is_env_file(),
                "This is where keys or passwords are kept.",
            ),
            (self.is_in(RUNS_LATER), "What is written here runs later, by itself."),
            (self.is_in(SYSTEM), "This is part of the operating system."),
            (
                self.is_in(AGENT_SETTINGS),
                "This decides what your agents may do, or is one of Sayso's own files.",
            ),
        ]
        .into_iter()
        .find_map(|(holds, why)| holds.then_some(why))
    }

    /// The root, a home folder, or a folder directly under the root.
    pub fn is_vast(&self) -> bool {
        let named = self.parts.iter().filter(|part| *part != "*").count();
        match self.root.chars().next() {
            None => named == 0 && (self.outside > 0 || !self.parts.is_empty()),
            Some('~' | '$') => named == 0,
            Some(_) => {
                named <= 1 || named == 2 && ["home", "Users"].contains(&self.parts[0].as_str())
            }
        }
    }

    pub fn check(&self, findings: &mut Findings) {
        if self.escapes() {
            let end = self.shown().map(|end| format!(", to {end:.200}")).unwrap_or_default();
            findings.add(
                PathEscape,
                format!("The path climbs out of the folder that it starts in{end}."),
            );
        }
        let is_holder =
            self.parts.last().is_some_and(|name| HOLDERS.contains(&&*name.to_lowercase()));
        let as_holder = is_holder.then_some("This folder holds settings that decide what runs.");
        self.sensitivity()
            .or(as_holder)
            .into_iter()
            .for_each(|why| findings.add(SensitivePath, why));
    }
}

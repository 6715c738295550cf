//! One server's entry in a client's file, and whether it goes through Sayso, or can.

use std::path::Path;

use serde::Serialize;

use crate::document::{Member, Node, Value};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Standing {
    Protected,
    Unprotected,
    /// It is wrapped with a `sayso` that is no longer there.
    Broken,
    Skipped {
        reason: &'static str,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct Server {
    pub name: String,
    /// For one of Claude Code's entries for a single project.
    pub project: Option<String>,
    /// The name that requests show, if it goes through Sayso.
    pub target: Option<String>,
    #[serde(flatten)]
    pub standing: Standing,
}

pub(crate) struct Entry<'d> {
    pub text: &'d str,
    pub member: &'d Member,
    pub project: Option<&'d str>,
}

impl<'d> Entry<'d> {
    /// Every server in a file, whichever client's it is.
    pub fn all(text: &'d str, root: &'d Node) -> Vec<Self> {
        let own = ["mcpServers", "servers", "mcp_servers"].map(|key| root.get(key));
        let own = own
            .into_iter()
            .chain([root.get("mcp").and_then(|it| it.get("servers"))])
            .map(|map| (None, map));
        let projects = root.get("projects").map_or(&[][..], Node::members).iter();
        let maps = own.chain(projects.map(|it| (Some(it.key.as_str()), it.node.get("mcpServers"))));
        let entries = maps.flat_map(|(project, map)| {
            map.map_or(&[][..], Node::members).iter().map(move |member| Self {
                text,
                member,
                project,
            })
        });
        entries.filter(|it| matches!(it.member.node.value, Value::Map(..))).collect()
    }

    pub fn get(&self, key: &str) -> Option<&'d Node> {
        self.member.node.get(key)
    }

    pub fn args(&self) -> &'d [Node] {
        self.get("args").and_then(Node::items).unwrap_or_default()
    }

    pub fn arg(&self, at: usize) -> Option<&'d str> {
        self.args().get(at)?.text()
    }

    fn is_through_sayso(&self) -> bool {
        let program = self.get("command").and_then(Node::text).unwrap_or_default();
        ["sayso", "sayso.exe"].iter().any(|name| program.rsplit(['/', '\\']).next() == Some(name))
            && self.arg(0) == Some("mcp")
    }

    /// Where the server's own command is among the arguments, if it was wrapped here.
    pub fn original(&self) -> Option<usize> {
        let marker = self.args().iter().position(|it| it.text() == Some("--"))?;
        (self.is_through_sayso() && self.arg(2) == Some("--hold"))
            .then_some(marker + 1)
            .filter(|at| self.arg(*at).is_some())
    }

    /// Its `command` and `args` as they are written, each on one line.
    pub fn launch(&self) -> Vec<String> {
        let members =
            ["command", "args"].into_iter().filter_map(|key| self.member.node.member(key));
        let one_line = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        members.map(|it| one_line(&self.text[it.key_at..it.node.at.end])).collect()
    }

    pub fn describe(&self) -> Server {
        let target = self.arg(1).filter(|_| self.is_through_sayso()).map(String::from);
        Server {
            name: self.member.key.clone(),
            project: self.project.map(String::from),
            target,
            standing: self.standing(),
        }
    }

    pub fn standing(&self) -> Standing {
        let count =
            |key: &str| self.member.node.members().iter().filter(|it| it.key == key).count();
        let is_remote =
            ["url", "serverUrl", "httpUrl", "tcp"].iter().any(|key| self.get(key).is_some());
        let reason = match self.get("command").map(Node::text) {
            _ if is_remote => {
                "It is at a URL, where the client signs in by itself. Give it a table in sayso.toml, and start it as `sayso mcp NAME`."
            }
            _ if count("command") > 1 || count("args") > 1 => "It has `command` or `args` twice.",
            Some(Some(program)) if self.is_through_sayso() => {
                let is_gone = Path::new(program).is_absolute()
                    && !program.contains('$')
                    && !Path::new(program).exists();
                return if is_gone { Standing::Broken } else { Standing::Protected };
            }
            None | Some(None | Some("")) => "Its `command` is not the name of a program.",
            _ if self.get("args").is_some_and(|it| it.items().is_none()) => {
                "Its `args` is not a list."
            }
            _ if self
                .get("sandboxEnabled")
                .is_some_and(|it| &self.text[it.at.clone()] == "true") =>
            {
                "The client runs it in a sandbox, which would shut Sayso in too."
            }
            Some(Some(program)) if is_command_line(program) => {
                "Its `command` is a whole command line. Move the arguments to `args`."
            }
            _ => return Standing::Unprotected,
        };
        Standing::Skipped { reason }
    }
}

/// Some clients split such a `command` into words. Behind Sayso it would be taken as one path.
fn is_command_line(program: &str) -> bool {
    let first = program.split_whitespace().next().unwrap_or_default();
    let has_option =
        program.split_whitespace().skip(1).any(|word| word.starts_with(['-', '/', '"', '\'', '@']));
    first != program
        && !Path::new(program).exists()
        && (has_option || !first.contains(['/', '\\']) || Path::new(first).is_file())
}

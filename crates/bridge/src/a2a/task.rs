//! Tasks, and the events that change them.

use sayso_protocol::Refusal;
use sayso_protocol::json::{self, Object, ObjectWriter};

use super::{Part, Said, Span, TaskState, Version, array, given, id, items, malformed, metadata};
use crate::mcp::replies::guard_failure;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Status {
    pub state: TaskState,
    pub said: Option<Said>,
    pub timestamp: Option<Span>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Artifact {
    pub id: String,
    /// Its `name`, `description` and `metadata`, as an object.
    pub labels: Span,
    pub parts: Vec<Part>,
}

#[derive(Clone, Default)]
pub(crate) struct Task {
    pub id: String,
    pub context_id: Option<String>,
    pub status: Status,
    pub artifacts: Vec<Artifact>,
    pub history: Vec<Said>,
    pub metadata: Option<Span>,
    /// What a guard in front of the agent says went wrong.
    pub guard_failure: Option<Refusal>,
}

#[derive(Clone)]
pub(crate) enum Event {
    Status(Status),
    Artifact { artifact: Artifact, append: bool, is_last: bool },
}

impl Status {
    pub fn now(state: TaskState, parts: Vec<Part>) -> Self {
        let timestamp = json::text_of(&crate::wire::rfc3339(std::time::SystemTime::now()));
        let said = (!parts.is_empty()).then(|| Said::by_agent(parts));
        Self { state, said, timestamp: Some(timestamp.into()) }
    }

    fn read(holder: &Object) -> Result<Self, Refusal> {
        let status = holder.object("status")?;
        let said = given(&status, "message").map(|span| Said::read(&Object::parse(span)?));
        Ok(Self {
            state: Version::state(&status.string("state").unwrap_or_default()),
            said: said.transpose()?,
            timestamp: given(&status, "timestamp").map(Span::from),
        })
    }

    pub fn is_under_way(&self) -> bool {
        matches!(self.state, TaskState::Submitted | TaskState::Working)
    }

    /// A stream stays open through `AUTH_REQUIRED` (A2A 1.0, section 7.6.1).
    pub fn ends_stream(&self) -> bool {
        self.state.is_terminal() || self.state == TaskState::InputRequired
    }
}

impl Artifact {
    /// 0.1 has no ids, and numbers its artifacts.
    pub(super) fn read(span: &str, place: usize) -> Result<Self, Refusal> {
        let artifact = Object::parse(span)?;
        let index = || {
            given(&artifact, "index").filter(|_| place == 0).map_or(place.to_string(), String::from)
        };
        let labels = ObjectWriter::default()
            .optional("name", given(&artifact, "name"))
            .optional("description", given(&artifact, "description"))
            .optional("metadata", metadata(&artifact)?.as_deref());
        Ok(Self {
            id: id(&artifact, &["artifactId"])?.unwrap_or_else(index),
            labels: labels.finish().into(),
            parts: Part::read_all(&artifact)?,
        })
    }

    fn write(&self, version: Version, task: &Task) -> ObjectWriter {
        let labels = Object::parse(&self.labels).unwrap_or_default().keeping(|_| true);
        let named = match version {
            Version::V01 => {
                labels.value("index", &task.artifacts.iter().position(|it| it.id == self.id))
            }
            _ => labels.value("artifactId", &self.id),
        };
        named.raw("parts", &Part::write_all(&self.parts, version))
    }
}

impl Task {
    /// Also reads the ids and the status of an event.
    pub fn read(task: &Object) -> Result<Self, Refusal> {
        let artifacts = items(task, "artifacts")?.into_iter().enumerate();
        let history = items(task, "history")?.into_iter();
        Ok(Self {
            id: id(task, &["id", "taskId"])?.ok_or_else(|| malformed("a task must have an id"))?,
            context_id: id(task, &["contextId", "sessionId"])?,
            status: Status::read(task)?,
            artifacts: artifacts
                .map(|(place, span)| Artifact::read(span, place))
                .collect::<Result<_, _>>()?,
            history: history
                .map(|span| Said::read(&Object::parse(span)?))
                .collect::<Result<_, _>>()?,
            metadata: metadata(task)?,
            guard_failure: guard_failure(&task.object("metadata")?),
        })
    }

    /// `history` is how many of the latest messages to give.
    pub fn write(&self, version: Version, history: usize) -> String {
        let artifacts = self.artifacts.iter().map(|it| it.write(version, self).finish());
        let history = &self.history[self.history.len().saturating_sub(history)..];
        let said = history.iter().map(|said| self.write_said(said, version));
        version
            .tagged("task")
            .value("id", &self.id)
            .optional_value(
                if version == Version::V01 { "sessionId" } else { "contextId" },
                self.context_id.as_ref(),
            )
            .raw("status", &self.write_status(&self.status, version))
            .optional(
                "artifacts",
                (!self.artifacts.is_empty()).then(|| array(artifacts)).as_deref(),
            )
            .optional("history", (!history.is_empty()).then(|| array(said)).as_deref())
            .optional("metadata", self.metadata.as_deref())
            .finish()
    }

    /// As the result of sending a message, or the first event of a stream.
    pub fn write_result(&self, version: Version, history: usize) -> String {
        let task = self.write(version, history);
        if version == Version::V1 { Object::default().with("task", &task) } else { task }
    }

    fn write_said(&self, said: &Said, version: Version) -> String {
        said.write(version, self.context_id.as_deref(), Some(&self.id)).finish()
    }

    fn write_status(&self, status: &Status, version: Version) -> String {
        ObjectWriter::default()
            .value("state", version.word(&status.state))
            .optional(
                "message",
                status.said.as_ref().map(|it| self.write_said(it, version)).as_deref(),
            )
            .optional("timestamp", status.timestamp.as_deref())
            .finish()
    }

    /// An event that has been applied to this task.
    pub fn write_event(&self, event: &Event, version: Version) -> String {
        let about = |kind| match version {
            Version::V01 => ObjectWriter::default().value("id", &self.id),
            _ => {
                version.tagged(kind).value("taskId", &self.id).value("contextId", &self.context_id)
            }
        };
        let (member, written) = match event {
            Event::Status(status) => {
                let update =
                    about("status-update").raw("status", &self.write_status(status, version));
                let is_final = json::text_of(&status.ends_stream());
                let update =
                    update.optional("final", (version != Version::V1).then_some(&*is_final));
                ("statusUpdate", update.optional("metadata", self.metadata.as_deref()))
            }
            Event::Artifact { artifact, append, is_last } => {
                let flagged =
                    |it: ObjectWriter| it.value("append", append).value("lastChunk", is_last);
                let (update, artifact) = (about("artifact-update"), artifact.write(version, self));
                let update = match version {
                    Version::V01 => update.raw("artifact", &flagged(artifact).finish()),
                    _ => flagged(update.raw("artifact", &artifact.finish())),
                };
                ("artifactUpdate", update)
            }
        };
        let written = written.finish();
        if version == Version::V1 { Object::default().with(member, &written) } else { written }
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Status(status) => self.status = status.clone(),
            Event::Artifact { artifact, append, .. } => {
                match self.artifacts.iter_mut().rev().find(|it| it.id == artifact.id) {
                    Some(known) if *append => known.parts.extend_from_slice(&artifact.parts),
                    Some(known) => *known = artifact.clone(),
                    None => self.artifacts.push(artifact.clone()),
                }
            }
        }
    }

    /// The events that make this task's content and status those of `later`.
    pub fn changes_to(&self, later: &Self) -> Vec<Event> {
        let artifacts = later.artifacts.iter().filter(|it| !self.artifacts.contains(it)).cloned();
        let artifacts =
            artifacts.map(|artifact| Event::Artifact { artifact, append: false, is_last: true });
        let status = (self.status != later.status).then(|| Event::Status(later.status.clone()));
        artifacts.chain(status).collect()
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        let said = self.status.said.iter().flat_map(|said| &said.parts);
        said.chain(self.artifacts.iter().flat_map(|artifact| &artifact.parts))
    }
}

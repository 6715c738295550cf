//! `ListTasks`: the caller's own tasks at one target, most recently changed first.

use std::sync::Arc;

use axum::response::Response;
use humantime_serde::re::humantime;
use sayso_protocol::json::{Object, ObjectWriter};
use sayso_protocol::{Code, Refusal};

use super::{Asked, Problem, Tracked};
use crate::a2a::{GET_TASK, TaskState, Version};

pub(super) fn list(asked: &Asked, tasks: &[Arc<Tracked>]) -> Result<Response, Problem> {
    asked.check_rule(GET_TASK)?;
    let params = &asked.params;
    let given = |key| params.string(key).filter(|it| !it.is_empty());
    let invalid = |key: &str| Code::InvalidRequest.because(format!("`{key}` is not valid."));
    let size = params
        .get("pageSize")
        .map_or(Some(50), |it| it.parse().ok().filter(|it| (1..=100).contains(it)));
    let size: usize = size.ok_or_else(|| invalid("pageSize"))?;
    let state = given("status").filter(|word| word != Version::V1.word(&TaskState::Unspecified));
    let state = state.map(|word| Version::state(&word));
    if state == Some(TaskState::Unspecified) {
        return Err(invalid("status").into());
    }
    let time = |key| {
        given(key).map(|it| humantime::parse_rfc3339(&it).map_err(|_| invalid(key))).transpose()
    };
    let (since, before) = (time("statusTimestampAfter")?, time("pageToken")?);

    let mut chosen: Vec<_> = tasks
        .iter()
        .filter(|it| given("contextId").is_none_or(|context| it.context_id == context))
        .filter(|it| state.as_ref().is_none_or(|state| it.state() == *state))
        .filter(|it| since.is_none_or(|since| it.updated() >= since))
        .collect();
    chosen.sort_by_key(|it| std::cmp::Reverse(it.updated()));
    let total = chosen.len();
    chosen.retain(|it| before.is_none_or(|before| it.updated() < before));
    let next = chosen
        .get(size)
        .map(|_| humantime::format_rfc3339_nanos(chosen[size - 1].updated()).to_string());

    let has_artifacts = params.get("includeArtifacts") == Some("true");
    let write = |tracked: &&Arc<Tracked>| {
        let task = tracked.read(|task| task.write(Version::V1, asked.history()));
        Ok(Object::parse(&task)?.keeping(|key| has_artifacts || key != "artifacts").finish())
    };
    let page = chosen.iter().take(size).map(write).collect::<Result<Vec<_>, Refusal>>()?;
    let result = ObjectWriter::default()
        .raw("tasks", &sayso_protocol::json::array(page))
        .value("nextPageToken", &next.unwrap_or_default())
        .value("pageSize", &size)
        .value("totalSize", &total);
    Ok(asked.result(&result.finish()))
}

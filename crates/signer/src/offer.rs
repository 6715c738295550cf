//! The standing approval that is offered on a request, and the bounds that the person's choices make.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use sayso_protocol::json::Object;
use sayso_protocol::standing::{Allowed, Constraint, LONGEST, Standing, names, paths};
use sayso_protocol::trust::PinnedTool;
use sayso_protocol::{Code, Json, Refusal, Request, Timestamp};
use sayso_review::is_content;

/// What is suggested. Nothing in it is in force until the person has chosen and signed.
pub struct Offer {
    /// Each argument in the order written, and then the tool's other content, which may be absent.
    pub arguments: Vec<(String, Constraint)>,
    /// The folder that is suggested for its paths, if it has any.
    pub folder: Option<String>,
    /// The other tools of the target that take a path, and so can be held to a folder.
    pub siblings: Vec<PinnedTool>,
}

/// What the person has chosen. An argument with no constraint must equal the one shown.
pub struct Choices {
    pub constraints: BTreeMap<String, Constraint>,
    /// Their paths must be under the folder that is chosen, and their content, switches and numbers
    /// may be anything. A call with any other argument asks.
    pub siblings: Vec<String>,
    pub uses: u32,
    pub duration: Duration,
}

fn properties(definition: &Json) -> Object<'_> {
    let schema = definition.members().and_then(|tool| tool.object("inputSchema"));
    schema.and_then(|schema| schema.object("properties")).unwrap_or_default()
}

/// Whether an argument of this definition cannot name a place or a command, whatever its value.
fn is_harmless((key, schema): (&str, &str)) -> bool {
    let kind = Object::parse(schema).ok().and_then(|schema| schema.string("type"));
    is_content(key) || kind.is_some_and(|kind| ["boolean", "number", "integer"].contains(&&*kind))
}

fn is_sibling(tool: &PinnedTool) -> bool {
    let keys = properties(&tool.definition);
    keys.keys().any(sayso_review::is_path)
        && !keys.iter().any(|it| !is_harmless(it) && sayso_review::is_command(it.0))
}

impl Offer {
    /// `None` for a request that no standing approval could cover. `is_local` says that its paths
    /// are this machine's, so that the project around them can be found.
    pub(crate) fn on(
        request: &Request,
        mut siblings: Vec<PinnedTool>,
        is_local: bool,
    ) -> Option<Self> {
        let call = &request.call;
        let args = call.args.members().ok().filter(|_| call.kind.may_stand())?;
        let paths_in =
            |(key, span): (&str, &str)| paths(span).filter(|_| sayso_review::is_path(key));
        let all: Vec<_> = args.iter().filter_map(paths_in).flatten().collect();
        let is_met = |folder: &String| {
            let under = Constraint::Under(folder.clone());
            args.iter()
                .filter(|it| paths_in(*it).is_some())
                .all(|(_, span)| under.is_met(Some(span), &request.links))
        };
        let folder = folder_around(&all, call.target.folder.as_deref(), is_local).filter(is_met);

        let suggest = |(key, span): (&str, &str)| {
            let constraint = match &folder {
                Some(folder) if paths_in((key, span)).is_some() => {
                    Constraint::Under(folder.clone())
                }
                Some(_) if is_content(key) => Constraint::Any,
                _ => Constraint::Exactly(Json::parse(span.as_bytes()).ok()?),
            };
            Some((key.to_owned(), constraint))
        };
        let mut arguments: Vec<_> = args.iter().map(suggest).collect::<Option<_>>()?;
        let declared = call.tool.as_ref().map(properties).unwrap_or_default();
        let absent = declared
            .keys()
            .filter(|key| folder.is_some() && is_content(key) && args.get(key).is_none());
        arguments.extend(absent.map(|key| (key.to_owned(), Constraint::Any)));
        siblings.retain(|tool| folder.is_some() && is_sibling(tool));
        Some(Self { arguments, folder, siblings })
    }

    pub(crate) fn bounds(&self, request: &Request, choices: Choices) -> Result<Standing, Refusal> {
        let refuse = |why: String| Code::InvalidRequest.because(why);
        let (call, now) = (&request.call, Timestamp::from(SystemTime::now()));
        if choices.duration > LONGEST {
            return Err(refuse("A standing approval lasts 7 days at most.".into()));
        }
        let mut arguments = choices.constraints;
        for (key, span) in call.args.members()?.iter() {
            if !arguments.contains_key(key) {
                arguments
                    .insert(key.to_owned(), Constraint::Exactly(Json::parse(span.as_bytes())?));
            }
        }
        let mut folders = arguments.values().filter(|it| matches!(it, Constraint::Under(_)));
        let under = folders.next().cloned();
        let sibling = |name: &String| {
            let tool = self.siblings.iter().find(|tool| tool.name == *name);
            let tool = tool.ok_or_else(|| {
                refuse(format!(
                    "{name:.100} is not a pinned tool of this target that takes a path."
                ))
            })?;
            let under = under.clone().ok_or_else(|| {
                refuse("Other tools can be added only along with a folder.".into())
            })?;
            let bound = |(key, schema): (&str, &str)| match sayso_review::is_path(key) {
                true => Some((key.to_owned(), under.clone())),
                false => is_harmless((key, schema)).then(|| (key.to_owned(), Constraint::Any)),
            };
            let arguments = properties(&tool.definition).iter().filter_map(bound).collect();
            Ok(Allowed {
                name: name.clone(),
                definition: Some(tool.definition.canonical_digest()),
                arguments,
            })
        };
        let others = choices.siblings.iter().map(sibling).collect::<Result<Vec<_>, Refusal>>()?;
        let definition = call.tool.as_ref().map(Json::canonical_digest);
        let bounds = Standing {
            requester: call.requester.clone(),
            target: call.target.clone(),
            kind: call.kind,
            tools: [Allowed { name: call.command.clone(), definition, arguments }]
                .into_iter()
                .chain(others)
                .collect(),
            uses: choices.uses,
            until: now + choices.duration,
        };
        let covered = bounds.cover(call, &request.links, now);
        covered
            .map(|()| bounds)
            .map_err(|refusal| refusal.then("Choose bounds that this call is within."))
    }
}

/// The project that the paths are in, or else the folder that they are all in. Never a person's whole
/// home, nor anything above one.
fn folder_around(paths: &[String], working: Option<&str>, is_local: bool) -> Option<String> {
    let is_narrow = |folder: &&Path| {
        let names = folder.to_str().and_then(names).unwrap_or_default();
        let has_homes = names.get(1).is_some_and(|first| ["home", "Users"].contains(first));
        names.len() > if has_homes { 3 } else { 2 }
    };
    let holds_all = |folder: &&Path| paths.iter().all(|path| Path::new(path).starts_with(folder));
    let around: Vec<_> =
        Path::new(paths.first()?).ancestors().skip(1).filter(holds_all).filter(is_narrow).collect();
    let is_project = |folder: &&&Path| {
        is_local && folder.join(".git").exists()
            || working.is_some_and(|it| Path::new(it) == **folder)
    };
    around.iter().find(is_project).or(around.first()).map(|folder| folder.display().to_string())
}

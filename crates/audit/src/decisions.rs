//! That each thing which the vault allowed was signed for, by people who could, and used once.

use std::collections::{BTreeMap, HashMap, HashSet};

use sayso_protocol::standing::Standing;
use sayso_protocol::trust::{Change, NamedKey};
use sayso_protocol::{
    Approval, Authentic, Call, Digest, Expected, KeyKind, Kind, Level, Policy, Refusal, RequestId,
    Terms, Timestamp, Verifier,
};

use crate::entry::{Entry, Event, Line};
use crate::{Fault, FaultKind, Signer, Summary};

pub(crate) struct Decisions {
    vault: Digest,
    given: Option<Vec<NamedKey>>,
    keys: BTreeMap<Digest, Key>,
    open: HashMap<RequestId, Request>,
    /// Standing approvals in force, with their uses so far.
    standing: HashMap<RequestId, (Request, u32)>,
    /// Redeemed, and not yet reported.
    sent: HashSet<RequestId>,
    summary: Summary,
}

struct Key {
    name: String,
    kind: KeyKind,
    verifier: Verifier,
    is_admin: bool,
    is_revoked: bool,
    signatures: u64,
}

struct Request {
    terms: Terms,
    level: Level,
    policy: Policy,
    /// If the export has it.
    call: Option<Call>,
    signed_by: Vec<Digest>,
    /// When the first of its approvals expires.
    until: Timestamp,
}

/// Why an entry should not be there.
struct Objection(FaultKind, String);

impl From<Refusal> for Objection {
    fn from(refusal: Refusal) -> Self {
        Self(FaultKind::Unsigned, refusal.cause)
    }
}

fn unsigned(cause: &str) -> Objection {
    Objection(FaultKind::Unsigned, cause.to_owned())
}

fn not_open(id: RequestId) -> Objection {
    unsigned(&format!("Request {id} was never made, or has already ended."))
}

impl Decisions {
    pub fn new(vault: Digest, given: Option<Vec<NamedKey>>) -> Self {
        let (keys, open, standing, sent, summary) = Default::default();
        Self { vault, given, keys, open, standing, sent, summary }
    }

    pub fn attach(&mut self, id: RequestId, call: Call, seq: i64) -> Result<(), Fault> {
        let request = self.open.get_mut(&id).filter(|request| request.terms == Terms::of(&call));
        let cause = || {
            format!(
                "The arguments of request {id} have been altered or moved: they are not those of entry {seq}."
            )
        };
        request.ok_or_else(|| FaultKind::Altered.at(seq, cause()))?.call = Some(call);
        self.summary.arguments += 1;
        Ok(())
    }

    /// The request, if this is the first approval since it was made.
    pub fn first_approved_by(&self, event: &Event) -> Option<RequestId> {
        let Event::Approved { request, .. } = event else { return None };
        self.open.get(request)?.signed_by.is_empty().then_some(*request)
    }

    /// Checks a signature ahead of its turn, if its key is known by now. Whether that key still
    /// counts, and any fault, is left to its turn.
    pub fn look_ahead(&self, line: &mut Line) {
        if let Line::Entry(entry, _) = line
            && let Event::Approved { approval, authentic, .. } = &mut entry.event
        {
            *authentic = self.authenticate(approval).ok().map(Box::new);
        }
    }

    fn authenticate(&self, approval: &Approval) -> Result<Authentic, Refusal> {
        let approval = approval.read()?;
        let key = self.keys.get(&approval.statement().approver);
        approval.signed_with(&key.ok_or_else(Approval::unknown_key)?.verifier)
    }

    pub fn follow(&mut self, Entry { seq, at, event, .. }: Entry) -> Result<(), Fault> {
        self.apply(event, at)
            .map_err(|Objection(kind, cause)| kind.at(seq, format!("Entry {seq} fails. {cause}")))
    }

    fn apply(&mut self, event: Event, now: Timestamp) -> Result<(), Objection> {
        match event {
            Event::Requested { request, call: terms, level, policy } => {
                let level = if terms.kind == Kind::Trust { Level::Verified } else { level };
                let new = Request {
                    terms,
                    level,
                    policy,
                    call: None,
                    signed_by: vec![],
                    until: Timestamp(i64::MAX),
                };
                if self.open.insert(request, new).is_some() {
                    return Err(unsigned("That request is already open."));
                }
            }
            Event::Approved { request: id, approval, authentic } => {
                let request = self.open.remove(&id).ok_or_else(|| not_open(id))?;
                let authentic =
                    authentic.map_or_else(|| self.authenticate(&approval), |it| Ok(*it))?;
                self.approve(id, request, authentic, now)?
            }
            Event::Covered { request, standing } => self.cover(request, standing, now)?,
            Event::StandingEnded { standing } => drop(self.standing.remove(&standing)),
            Event::Withdrawn { request } => {
                drop(self.open.remove(&request).ok_or_else(|| not_open(request))?)
            }
            Event::Redeemed { request: id } => {
                let request = self.open.remove(&id).ok_or_else(|| not_open(id))?;
                if !self.is_approved(&request) || request.until <= now {
                    return Err(unsigned(
                        "The request was redeemed with too few approvals, or after they expired.",
                    ));
                }
                self.sent.insert(id);
                self.summary.redeemed += 1;
            }
            Event::Reported { request, outcome } => {
                self.sent.take(&request).ok_or_else(|| not_open(request))?;
                self.summary.unknown += u64::from(outcome == "unknown");
            }
            Event::Enrolled { approver, name, key, admin, request } => {
                if approver != key.id() || self.keys.contains_key(&approver) {
                    return Err(unsigned("The key has another id, or was enrolled before."));
                }
                self.check_enrolment(
                    NamedKey { name: name.clone(), key: key.clone() },
                    admin,
                    request,
                )?;
                // The role is the person's.
                self.keys
                    .values_mut()
                    .filter(|it| it.name == name)
                    .for_each(|it| it.is_admin |= admin);
                let (kind, verifier) = (key.kind(), key.verifier()?);
                self.keys.insert(
                    approver,
                    Key { name, kind, verifier, is_admin: admin, is_revoked: false, signatures: 0 },
                );
            }
            Event::KeyRevoked { approver } => {
                self.keys.get_mut(&approver).into_iter().for_each(|it| it.is_revoked = true)
            }
            Event::Refused {} => {}
        }
        Ok(())
    }

    fn approve(
        &mut self,
        id: RequestId,
        mut request: Request,
        approval: Authentic,
        now: Timestamp,
    ) -> Result<(), Objection> {
        let claimed = approval.statement().approver;
        let key = self.keys.get_mut(&claimed).filter(|key| !key.is_revoked);
        let key = key.ok_or_else(Approval::unknown_key)?;
        let expected = Expected {
            vault: self.vault,
            request: id,
            call: &request.terms,
            level: request.level,
            now,
        };
        let verified = approval.cover(&expected)?;
        let is_given = |all: &Vec<NamedKey>| {
            all.iter().any(|it| it.name == key.name && it.key.id() == claimed)
        };
        if key.signatures == 0 && !self.given.as_ref().is_none_or(is_given) {
            let cause = format!(
                "It is signed by {} with the key {claimed}, which is not among the keys given for that name. `sayso keys --all` has revoked keys too.",
                key.name
            );
            return Err(Objection(FaultKind::UnknownKey, cause));
        }
        key.signatures += 1;
        request.signed_by.push(claimed);
        request.until = request.until.min(verified.statement().expires_at);

        // A change of trust is carried out as it is approved. An enrolment has an entry to come.
        if request.terms.kind != Kind::Trust
            || request.terms.is_enrolment()
            || !self.is_approved(&request)
        {
            self.open.insert(id, request);
        } else if request.terms.is_standing() {
            self.standing.retain(|_, (it, _)| it.until > now);
            self.standing.insert(id, (request, 0));
        }
        Ok(())
    }

    /// The bounds and the uses are checked where the export has the arguments.
    fn cover(&mut self, id: RequestId, by: RequestId, now: Timestamp) -> Result<(), Objection> {
        let request = self
            .open
            .get_mut(&id)
            .filter(|it| it.terms.kind != Kind::Trust)
            .ok_or_else(|| not_open(id))?;
        let (standing, used) = self.standing.get_mut(&by).ok_or_else(|| not_open(by))?;
        (*used, request.signed_by, request.until) =
            (*used + 1, standing.signed_by.clone(), standing.until);
        self.summary.unchecked += u64::from(standing.call.is_none() || request.call.is_none());
        let Some(bounds) =
            standing.call.as_ref().map(|it| it.args.decode::<Standing>()).transpose()?
        else {
            return Ok(());
        };
        if *used > bounds.uses {
            return Err(unsigned("The standing approval has been used more often than it allows."));
        }
        let terms = &request.terms;
        if (&bounds.requester, &(&bounds.target).into(), bounds.kind)
            != (&terms.requester, &terms.target, terms.kind)
            || !bounds
                .tools
                .iter()
                .any(|it| it.name == terms.command && it.definition == terms.tool)
            || bounds.until <= now
        {
            return Err(unsigned(
                "The standing approval does not cover this requester, target or tool, or has run out.",
            ));
        }
        Ok(request.call.as_ref().map_or(Ok(()), |call| bounds.cover(call, &[], now))?)
    }

    fn check_enrolment(
        &mut self,
        new: NamedKey,
        admin: bool,
        request: Option<RequestId>,
    ) -> Result<(), Objection> {
        let Some(id) = request else {
            return self
                .keys
                .is_empty()
                .ok_or_else(|| unsigned("Only the first approver needs no admin's approval."));
        };
        let request = self.open.remove(&id).ok_or_else(|| not_open(id))?;
        let call = request.call.as_ref().ok_or_else(|| {
            Objection(
                FaultKind::Removed,
                format!("The line with the arguments of the enrolment {id} has been removed."),
            )
        })?;
        let may_enrol =
            |key: &Key| key.is_admin && (key.kind != KeyKind::Recovery || key.name == new.name);
        match Change::from_call(call)? {
            Some(Change::Enrol(signed))
                if (&signed.name, &signed.key, signed.admin) == (&new.name, &new.key, admin)
                    && self.signers(&request).any(may_enrol) =>
            {
                Ok(())
            }
            _ => Err(unsigned("No admin approved this enrolment.")),
        }
    }

    fn signers(&self, request: &Request) -> impl Iterator<Item = &Key> {
        request.signed_by.iter().filter_map(|id| self.keys.get(id)).filter(|key| !key.is_revoked)
    }

    fn is_approved(&self, request: &Request) -> bool {
        let admitted =
            self.signers(request).filter(|key| request.policy.admit(&key.name, key.kind).is_ok());
        request.policy.is_met_by(admitted.map(|key| key.name.as_str()))
    }

    pub fn summary(self) -> Summary {
        let signers = self.keys.into_iter().map(|(key, it)| Signer {
            name: it.name,
            key,
            signatures: it.signatures,
        });
        let signers: Vec<_> = signers.filter(|it| it.signatures > 0).collect();
        Summary {
            signatures: signers.iter().map(|it| it.signatures).sum(),
            unknown: self.summary.unknown + self.sent.len() as u64,
            signers,
            ..self.summary
        }
    }
}

//! Approvals and grants: each way of not matching has its own code.
#![cfg(test)]

use ed25519_dalek::{Signer, SigningKey};
use sayso_protocol::*;

const NOW: Timestamp = Timestamp(1_800_000_000_000);

fn request() -> Request {
    let target = Target {
        name: "bank".into(),
        principal: Principal::own(),
        location: "bank-server".into(),
        folder: None,
    };
    let call = Call {
        requester: Requester { name: "agent".into(), authenticated: false },
        target,
        kind: Kind::Tool,
        command: "pay".into(),
        args: Json::parse(br#"{"amount":1.0}"#).unwrap(),
        binding_message: "Pay 1".into(),
        tool: None,
    };
    let (id, expires_at) = (RequestId([1; 16]), Timestamp(NOW.0 + 600_000));
    Request {
        id,
        call,
        level: Level::Verified,
        policy: Policy::default(),
        attested: None,
        links: vec![],
        created_at: NOW,
        expires_at,
    }
}

fn public(key: &SigningKey) -> ApproverKey {
    ApproverKey::Keychain(Base64(key.verifying_key().to_bytes().to_vec()))
}

/// Signs a statement after `edit`, respelt by `respell`, and verifies it against `request()`.
fn verify(edit: impl Fn(&mut Statement), respell: impl Fn(String) -> String) -> Result<(), Code> {
    let (key, request, vault) = (SigningKey::from_bytes(&[7; 32]), request(), Digest::of("vault"));
    let call = Terms::of(&request.call);
    let mut statement =
        Statement::new(vault, &request, call.clone(), public(&key).id(), Level::Verified, NOW);
    edit(&mut statement);
    let signature = key.sign(statement.canonical().as_bytes());
    let proof = Proof::Ed25519(Base64(signature.to_vec()));
    let approval = Approval { statement: respell(statement.canonical()), proof };
    let expected =
        Expected { vault, request: request.id, call: &call, level: request.level, now: NOW };
    let verified = approval
        .read()
        .and_then(|it| it.signed_with(&public(&key).verifier().unwrap())?.cover(&expected));
    verified.map(drop).map_err(|refusal| refusal.code)
}

#[test]
fn an_approval_covers_one_call_only() {
    type Edit = fn(&mut Statement);
    let cases: [(Edit, Code); 13] = [
        (|s| s.approver = Digest::of("other"), Code::UnknownKey),
        (|s| s.vault = Digest::of("other"), Code::WrongVault),
        (|s| s.request = RequestId([2; 16]), Code::ApprovalReplayed),
        (|s| s.call.target.name = "other".into(), Code::WrongTarget),
        (|s| s.call.target.place = Digest::of("other"), Code::WrongTarget),
        (|s| s.call.args_canonical = Digest::of("{}"), Code::ArgsChanged),
        (|s| s.call.args_written = Digest::of(r#"{"amount":1}"#), Code::ArgsChanged),
        (|s| s.call.tool = Some(Digest::of("{}")), Code::ToolChanged),
        (|s| s.call.kind = Kind::Method, Code::CallChanged),
        (|s| s.call.binding_message = "Pay 2".into(), Code::CallChanged),
        (|s| s.expires_at = NOW, Code::ApprovalExpired),
        (|s| s.issued_at.0 += 300_000, Code::ApprovalExpired),
        (|s| s.level = Level::Click, Code::LevelTooLow),
    ];
    assert_eq!(verify(|_| {}, |text| text), Ok(()));
    for (edit, code) in cases {
        assert_eq!(verify(edit, |text| text), Err(code));
    }
}

#[test]
fn a_statement_changed_after_signing_is_refused() {
    assert_eq!(verify(|_| {}, |text| text.replace("Pay 1", "Pay 9")), Err(Code::BadSignature));
    assert_eq!(verify(|_| {}, |text| text + " "), Err(Code::InvalidRequest));
}

#[test]
fn a_grant_opens_only_under_its_vault_and_for_its_audience() {
    let (key, other) = (SigningKey::from_bytes(&[1; 32]), SigningKey::from_bytes(&[2; 32]));
    let (vault, audience) = (VaultKey(key.verifying_key()), Principal("spiffe://a".into()));
    let mint = |key, until| {
        Minter::new(key).mint(request().id, audience.clone(), (vec![], None), NOW, until)
    };

    let token = mint(&key, request().expires_at);
    let grant = Grant::open(&token, &vault, &audience).unwrap();
    assert_eq!((grant.jti, grant.exp - grant.iat), (request().id, 60));
    let short = Grant::open(&mint(&key, Timestamp(NOW.0 + 5000)), &vault, &audience).unwrap();
    assert_eq!(short.exp - short.iat, 5);

    let code = |token: &str, audience| Grant::open(token, &vault, audience).unwrap_err().code;
    let own = Principal::own();
    assert_eq!(code(&token, &own), Code::WrongTarget);
    assert_eq!(code(&mint(&other, request().expires_at), &audience), Code::InvalidGrant);
}

#[test]
fn a_large_request_is_read_as_strictly_as_a_small_one() {
    for size in [1, 100_000] {
        let mut request = request();
        request.call.args = Json::from_value(&["x".repeat(size)]).unwrap();
        let text = serde_json::to_string(&request).unwrap();
        let read = |text: &str| Request::read(text.into()).map(|it| it.call.args);
        assert_eq!(read(&text), Ok(request.call.args));
        for (good, bad) in [
            (r#"x"]"#, r#"x"}"#),
            (r#"x"]"#, r#"x"] 1"#),
            (r#"x"]"#, r#"x",{"a":1,"a":2}]"#),
            (r#"x"]"#, r#"x"],"args":1"#),
            (r#"x"]"#, "x]"),
            (r#""args":"#, r#""args":,"#),
            (r#""kind":"#, r#""kind""#),
        ] {
            assert!(text.contains(good) && read(&text.replace(good, bad)).is_err(), "{bad}");
        }
    }
}

#[test]
fn the_manual_lists_every_code() {
    let manual = include_str!("../../../docs/errors.md");
    let missing: Vec<_> =
        Code::ALL.iter().filter(|code| !manual.contains(&format!("`{code}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

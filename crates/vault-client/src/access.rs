//! How to reach a vault: its address, its pinned key and a secret, as a file or as one string.

use std::str::FromStr;

use sayso_protocol::trust::short_code;
use sayso_protocol::{Base64, Code, Digest, Refusal, VaultKey, json, random};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use url::Url;

/// A bearer secret of 256 random bits. The vault stores only its digest.
#[derive(Clone, Debug)]
pub struct Token(SecretString);

impl Token {
    pub fn random() -> Self {
        Self::from(format!("sayso_{}", Base64(random::<32>().to_vec())))
    }

    /// The name of a token's holder is shown as authenticated, so it is kept plain.
    pub fn check_name(name: &str) -> Result<(), Refusal> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.@".contains(c);
        if (1..=64).contains(&name.len()) && name.chars().all(is_plain) {
            return Ok(());
        }
        Err(Code::InvalidRequest
            .because("A token's name is 1 to 64 letters, digits, or any of `-_.@`."))
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.expose())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// For `serialize_with`, so that each place where a token is written out says so.
    pub fn reveal<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.expose())
    }
}

impl From<String> for Token {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input).map(Self::from)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Access {
    pub url: Url,
    pub key: VaultKey,
    #[serde(serialize_with = "Token::reveal")]
    pub token: Token,
}

impl Access {
    /// The value of `$SAYSO_VAULT` for a bridge. It holds the token.
    pub fn expose(&self) -> String {
        self.to_uri("vault")
    }

    fn to_uri(&self, purpose: &str) -> String {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("url", self.url.as_str())
            .append_pair("key", &self.key.to_string())
            .append_pair("token", self.token.expose())
            .finish();
        format!("sayso://{purpose}?{query}")
    }

    fn from_uri(text: &str, purpose: &str) -> Result<Self, String> {
        let uri = Url::parse(text.trim())
            .ok()
            .filter(|uri| uri.scheme() == "sayso" && uri.host_str() == Some(purpose))
            .ok_or(format!("does not start with sayso://{purpose}"))?;
        let field = |name: &str| {
            let mut values = uri.query_pairs().filter(|(key, _)| key == name);
            match (values.next(), values.next()) {
                (Some((_, value)), None) => Ok(value.into_owned()),
                _ => Err(format!(
                    "must have exactly one `{name}`; in a shell it needs single quotes around it"
                )),
            }
        };
        let url = Url::parse(&field("url")?).ok().filter(|url| url.scheme() == "https");
        Ok(Self {
            url: url.ok_or("has no https address")?,
            key: field("key")?.parse().map_err(|_| "has a damaged key")?,
            token: field("token")?.into(),
        })
    }
}

impl FromStr for Access {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        Self::from_uri(text, "vault").map_err(|why| {
            Code::InvalidRequest
                .because(format!("The vault string {why}."))
                .then("Make one with `sayso token NAME --bridge`.")
        })
    }
}

/// A one-time pairing link. Its token is good for claiming the link and nothing else.
#[derive(Clone, Debug)]
pub struct Link(pub Access);

impl Link {
    pub fn expose(&self) -> String {
        self.0.to_uri("pair")
    }

    /// The code that both ends show: sixteen digits over both keys and the link's secret.
    ///
    /// The signer picks `nonce` after it has the link. Someone who swapped the link therefore
    /// cannot search both ends for a match in advance, and must find a 53-bit preimage within the
    /// link's five minutes.
    pub fn short_code(vault: &VaultKey, approver: Digest, link: Digest, nonce: Digest) -> String {
        short_code(Digest::of_value(&("sayso/pairing-code", vault, approver, link, nonce)))
    }

    /// The bytes that a signer signs to show that it holds the key that it enrols.
    pub fn possession_bytes(vault: &VaultKey, approver: Digest, link: Digest) -> String {
        json::canonical_of(&serde_json::json!({
            "type": "sayso/pairing",
            "vault": vault.id(),
            "approver": approver,
            "link": link,
        }))
    }
}

impl FromStr for Link {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        Access::from_uri(text, "pair")
            .map(Self)
            .map_err(|why| Code::PairingFailed.because(format!("The link {why}.")))
    }
}

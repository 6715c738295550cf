//! Sealing a private key under a passphrase: Argon2id, then XChaCha20-Poly1305.

use argon2::{Algorithm, Argon2, Params, Version};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use icu_normalizer::ComposingNormalizerBorrowed;
use sayso_protocol::{Base64, Code, Digest, Refusal, random};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

/// RFC 9106's second recommendation, for when 2 GiB is too much.
const MEMORY_KIB: u32 = 64 << 10;
const PASSES: u32 = 3;
const LANES: u32 = 4;
const SHORTEST: usize = 8;

#[derive(Clone, Debug)]
pub struct Passphrase(SecretString);

/// The same accented letter is typed as one code point on some systems and as two on others.
impl From<String> for Passphrase {
    fn from(typed: String) -> Self {
        Self(
            ComposingNormalizerBorrowed::new_nfc()
                .normalize(&Zeroizing::new(typed))
                .as_ref()
                .into(),
        )
    }
}

impl PartialEq for Passphrase {
    fn eq(&self, other: &Self) -> bool {
        self.0.expose_secret() == other.0.expose_secret()
    }
}

impl Passphrase {
    /// For one that a person is choosing.
    pub fn check_length(&self) -> Result<(), Refusal> {
        if self.0.expose_secret().chars().count() >= SHORTEST {
            return Ok(());
        }
        Err(Code::InvalidRequest
            .because(format!("A passphrase needs at least {SHORTEST} characters."))
            .then("A few unrelated words work well."))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sealed {
    memory_kib: u32,
    passes: u32,
    lanes: u32,
    salt: Base64,
    nonce: Base64,
    ciphertext: Base64,
}

impl Sealed {
    /// `key` is the id of the public key, so that the two cannot be mixed with others.
    pub fn new(secret: &[u8], key: Digest, passphrase: &Passphrase) -> Result<Self, Refusal> {
        let mut sealed = Self {
            memory_kib: MEMORY_KIB,
            passes: PASSES,
            lanes: LANES,
            salt: Base64(random::<16>().to_vec()),
            nonce: Base64(random::<24>().to_vec()),
            ciphertext: Base64(Vec::new()),
        };
        let (cipher, nonce) = sealed.cipher(passphrase)?;
        sealed.ciphertext.0 =
            cipher.encrypt(&nonce, Payload { msg: secret, aad: &key.0 }).map_err(damaged)?;
        Ok(sealed)
    }

    pub fn open(
        &self,
        key: Digest,
        passphrase: &Passphrase,
    ) -> Result<Zeroizing<Vec<u8>>, Refusal> {
        let (cipher, nonce) = self.cipher(passphrase)?;
        let opened = cipher.decrypt(&nonce, Payload { msg: &self.ciphertext.0, aad: &key.0 });
        opened
            .map(Zeroizing::new)
            .map_err(|_| Code::WrongPassphrase.because("That is not the passphrase."))
    }

    fn cipher(&self, passphrase: &Passphrase) -> Result<(XChaCha20Poly1305, XNonce), Refusal> {
        let params =
            Params::new(self.memory_kib, self.passes, self.lanes, None).map_err(damaged)?;
        let mut key = Zeroizing::new([0; 32]);
        Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
            .hash_password_into(passphrase.0.expose_secret().as_bytes(), &self.salt.0, &mut *key)
            .map_err(damaged)?;
        let nonce = XNonce::try_from(self.nonce.0.as_slice()).map_err(damaged)?;
        Ok((XChaCha20Poly1305::new((&*key).into()), nonce))
    }
}

pub(super) fn damaged(error: impl std::fmt::Display) -> Refusal {
    Code::KeyUnavailable.because(format!("The sealed key is damaged: {error}."))
}

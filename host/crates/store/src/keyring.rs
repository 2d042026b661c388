//! The keys for each purpose, all derived from one data key.

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use ring::rand::SystemRandom;

pub struct Keyring {
    /// For logins.
    pub(crate) secrets: Cipher,
    pub(crate) audit: hmac::Key,
    /// For state that travels through clients.
    pub state: Cipher,
    digests: hmac::Key,
}

/// Authenticated encryption. Each message has a key of its own, so there is no bound on how many are sealed.
pub struct Cipher(hmac::Key);

impl Keyring {
    pub(crate) fn new(data_key: &[u8]) -> Self {
        let derive = |purpose: &str| key(hmac::sign(&key(data_key), purpose.as_bytes()).as_ref());
        Self {
            secrets: Cipher(derive("secrets")),
            audit: derive("audit"),
            state: Cipher(derive("state")),
            digests: derive("digests"),
        }
    }

    pub(crate) fn digest(&self, text: &str) -> String {
        hex::encode(&hmac::sign(&self.digests, text.as_bytes()).as_ref()[..16])
    }
}

impl Cipher {
    const SALT: usize = 24;

    pub(crate) fn new(secret: &[u8]) -> Self {
        Self(key(secret))
    }

    /// Only the same `context` opens the result.
    pub fn seal(&self, plain: &[u8], context: &[u8]) -> Vec<u8> {
        let (salt, mut body) = (random::<{ Self::SALT }>(), plain.to_vec());
        let (key, nonce) = self.message_key(&salt);
        key.seal_in_place_append_tag(nonce, Aad::from(context), &mut body).expect("it is under 64 GiB");
        [&salt[..], &body].concat()
    }

    pub fn open(&self, sealed: &[u8], context: &[u8]) -> Option<Vec<u8>> {
        let (salt, body) = sealed.split_at_checked(Self::SALT)?;
        let (key, nonce) = self.message_key(salt);
        Some(key.open_in_place(nonce, Aad::from(context), &mut body.to_vec()).ok()?.to_vec())
    }

    fn message_key(&self, salt: &[u8]) -> (LessSafeKey, Nonce) {
        let key = UnboundKey::new(&AES_256_GCM, hmac::sign(&self.0, salt).as_ref()).expect("a tag is a key's length");
        (LessSafeKey::new(key), Nonce::assume_unique_for_key([0; NONCE_LEN]))
    }
}

fn key(bytes: &[u8]) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, bytes)
}

pub(crate) fn random<const BYTES: usize>() -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    ring::rand::SecureRandom::fill(&SystemRandom::new(), &mut bytes).expect("the system has randomness");
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_message_opens_only_whole_and_in_its_context() {
        let cipher = Cipher(key(b"one"));
        let sealed = cipher.seal(b"secret", b"here");
        assert_eq!(cipher.open(&sealed, b"here").unwrap(), b"secret");
        assert_eq!((cipher.open(&sealed, b"there"), Cipher(key(b"two")).open(&sealed, b"here")), (None, None));
        for index in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[index] ^= 1;
            assert_eq!((cipher.open(&changed, b"here"), cipher.open(&sealed[..index], b"here")), (None, None));
        }
    }
}

//! The master key wraps one data key, from which a key for each purpose is derived.

use anyhow::{Context, Result, anyhow, bail};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use ring::rand::SystemRandom;
use sqlx::AnyPool;

use crate::config::{Home, read_text, write_atomically};

const MASTER_KEY_VARIABLE: &str = "MORTISE_MASTER_KEY";

pub struct Keyring {
    /// For logins.
    pub(super) secrets: Cipher,
    pub(super) audit: hmac::Key,
    /// For state that travels through clients.
    pub state: Cipher,
    digests: hmac::Key,
}

/// Authenticated encryption. Each message has a key of its own, so there is no bound on how many are sealed.
pub struct Cipher(hmac::Key);

impl Keyring {
    pub(super) async fn open(home: &Home, pool: &AnyPool) -> Result<Self> {
        let read = || sqlx::query_scalar::<_, Vec<u8>>("SELECT wrapped FROM data_keys WHERE name = 'root'");
        let stored = read().fetch_optional(pool).await?;
        let master = master_key(home, stored.is_some())?;
        let wrapped = match stored {
            Some(wrapped) => wrapped,
            None => {
                let insert = sqlx::query("INSERT INTO data_keys VALUES ('root', $1) ON CONFLICT DO NOTHING");
                insert.bind(master.seal(&random::<32>(), b"root")).execute(pool).await?;
                read().fetch_one(pool).await?
            }
        };
        let root = master.open(&wrapped, b"root").with_context(|| {
            let file = home.master_key_file();
            format!(
                "this is not the database's master key. Put the right one in {} or {MASTER_KEY_VARIABLE}",
                file.display()
            )
        })?;
        let derive = |purpose: &str| key(hmac::sign(&key(&root), purpose.as_bytes()).as_ref());
        Ok(Self {
            secrets: Cipher(derive("secrets")),
            audit: derive("audit"),
            state: Cipher(derive("state")),
            digests: derive("digests"),
        })
    }

    /// Stands for a text without revealing it, even to someone who can guess.
    pub fn digest(&self, text: &str) -> String {
        hex::encode(&hmac::sign(&self.digests, text.as_bytes()).as_ref()[..16])
    }
}

impl Cipher {
    const SALT: usize = 24;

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

/// The caller holds the home's lock, so two first starts make one key.
fn master_key(home: &Home, has_data: bool) -> Result<Cipher> {
    let file = home.master_key_file();
    let (text, source) = match std::env::var(MASTER_KEY_VARIABLE).ok().filter(|text| !text.trim().is_empty()) {
        Some(text) => (Some(text), MASTER_KEY_VARIABLE.to_owned()),
        None => (read_text(&file)?, file.display().to_string()),
    };
    let mut bytes = [0; 32];
    match text {
        Some(text) => hex::decode_to_slice(text.trim_start_matches('\u{feff}').trim(), &mut bytes)
            .map_err(|_| anyhow!("{source} must hold 64 hex digits, as `openssl rand -hex 32` prints"))?,
        None if has_data => {
            bail!("the database's master key is missing. Restore {source}, or set {MASTER_KEY_VARIABLE}")
        }
        None => {
            bytes = random();
            write_atomically(&file, format!("{}\n", hex::encode(bytes)).as_bytes(), 0o600)?;
        }
    }
    Ok(Cipher(key(&bytes)))
}

fn key(bytes: &[u8]) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, bytes)
}

pub(super) fn random<const BYTES: usize>() -> [u8; BYTES] {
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

//! The key with which Graph encrypts notifications. The stack makes it, and replaces it every month.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hkdf::{HKDF_SHA256, Salt},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::SignedDuration;
use secrecy::{ExposeSecret, SecretString};
use tasan_graph::{Certificate, DecryptionKey};
use tasan_platform::{Error, Result, lock, random};

use crate::{
    Teams,
    model::{Keyring, SealedKey},
};

const KEY_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// Graph goes on using the last key for a time that it does not state.
const KEYS_KEPT: usize = 2;

/// Opened keys by id.
pub(crate) type Cache = Mutex<BTreeMap<String, Arc<DecryptionKey>>>;

/// Each id is random and seals one key, so the nonce can be fixed.
fn cipher(id: &str, client_state: &SecretString) -> Option<(LessSafeKey, Nonce)> {
    let secret = Salt::new(HKDF_SHA256, id.as_bytes()).extract(client_state.expose_secret().as_bytes());
    let key = UnboundKey::from(secret.expand(&[b"tasan notification key"], &AES_256_GCM).ok()?);
    Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; NONCE_LEN])))
}

fn seal(id: &str, private_key: &[u8], client_state: &SecretString) -> Option<String> {
    let ((cipher, nonce), mut bytes) = (cipher(id, client_state)?, private_key.to_vec());
    cipher.seal_in_place_append_tag(nonce, Aad::empty(), &mut bytes).ok()?;
    Some(BASE64_STANDARD.encode(bytes))
}

/// `None` if it was sealed under another `clientState`.
fn open(key: &SealedKey, client_state: &SecretString) -> Option<DecryptionKey> {
    let ((cipher, nonce), mut bytes) = (cipher(&key.id, client_state)?, BASE64_STANDARD.decode(&key.sealed).ok()?);
    DecryptionKey::from_pkcs8(cipher.open_in_place(nonce, Aad::empty(), &mut bytes).ok()?)
}

impl Teams {
    /// The certificate for subscriptions. Its key is stored before Graph can use it.
    pub(crate) async fn certificate(&self, client_state: &SecretString) -> Result<Certificate> {
        let (stored, now) = (self.store.get::<Keyring>().await?, self.now());
        let mut keyring = stored.as_ref().map(|stored| stored.value.clone()).unwrap_or_default();
        let is_usable = |key: &&SealedKey| now < key.made_at + KEY_LIFE && open(key, client_state).is_some();
        if let Some(key) = keyring.keys.first().filter(is_usable) {
            return Ok(Certificate { id: key.id.clone(), encoded: key.certificate.clone() });
        }
        let failed = || Error::service("making a key", "the cryptography library refused");
        let (certificate, private_key) = Certificate::generate(random::token(18)).map_err(|_| failed())?;
        let Certificate { id, encoded } = certificate.clone();
        let sealed = seal(&id, private_key.expose_secret(), client_state).ok_or_else(failed)?;
        keyring.keys.insert(0, SealedKey { id, made_at: now, certificate: encoded, sealed });
        keyring.keys.truncate(KEYS_KEPT);
        self.store.replace(&keyring, stored.as_ref()).await?;
        Ok(certificate)
    }

    /// The table is read only for a key that this process has not met.
    pub(crate) async fn decryption_key(
        &self,
        id: &str,
        client_state: &SecretString,
    ) -> Result<Option<Arc<DecryptionKey>>> {
        if !lock(&self.decryption_keys).contains_key(id) {
            let keys = self.store.get::<Keyring>().await?.into_iter().flat_map(|stored| stored.value.keys);
            let opened = keys.filter_map(|key| Some((key.id.clone(), Arc::new(open(&key, client_state)?))));
            *lock(&self.decryption_keys) = opened.collect();
        }
        Ok(lock(&self.decryption_keys).get(id).cloned())
    }
}

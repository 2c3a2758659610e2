//! The encrypted resource data of a notification.

use aws_lc_rs::{
    cipher::{AES_256, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey},
    hmac,
    rsa::{OAEP_SHA1_MGF1SHA1, OaepPrivateDecryptingKey, PrivateDecryptingKey},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::SecretSlice;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// It has no cause, which would help whoever forges one.
#[derive(Debug, thiserror::Error)]
#[error("the content was not encrypted for this key, or its signature is wrong")]
pub struct Undecryptable;

/// The public half of a key, as a subscription names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Certificate {
    #[serde(rename = "encryptionCertificateId")]
    pub id: String,
    /// Base64 of a self-signed X.509 certificate.
    #[serde(rename = "encryptionCertificate")]
    pub encoded: String,
}

impl Certificate {
    /// With its private key, in PKCS #8.
    pub fn generate(id: String) -> Result<(Self, SecretSlice<u8>), rcgen::Error> {
        let key = rcgen::KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, rcgen::RsaKeySize::_2048)?;
        let certificate = rcgen::CertificateParams::default().self_signed(&key)?;
        Ok((Self { id, encoded: BASE64_STANDARD.encode(certificate.der()) }, key.serialize_der().into()))
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EncryptedContent {
    data: String,
    data_key: String,
    /// Microsoft's one sample of an installation has none.
    pub data_signature: Option<String>,
    pub encryption_certificate_id: String,
}

pub struct DecryptionKey(OaepPrivateDecryptingKey);

impl DecryptionKey {
    pub fn from_pkcs8(der: &[u8]) -> Option<Self> {
        OaepPrivateDecryptingKey::new(PrivateDecryptingKey::from_pkcs8(der).ok()?).ok().map(Self)
    }

    pub fn decrypt(&self, content: &EncryptedContent) -> Result<Value, Undecryptable> {
        self.open(content).ok_or(Undecryptable)
    }

    fn open(&self, content: &EncryptedContent) -> Option<Value> {
        let decode = |text: &String| BASE64_STANDARD.decode(text).ok();
        let (mut data, mut buffer) = (decode(&content.data)?, vec![0; self.0.min_output_size()]);
        let key = self.0.decrypt(&OAEP_SHA1_MGF1SHA1, &decode(&content.data_key)?, &mut buffer, None).ok()?;
        let signature = decode(content.data_signature.as_ref()?)?;
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, key), &data, &signature).ok()?;
        let cipher = PaddedBlockDecryptingKey::cbc_pkcs7(UnboundCipherKey::new(&AES_256, key).ok()?).ok()?;
        let vector = DecryptionContext::Iv128(key.first_chunk::<16>()?.into());
        serde_json::from_slice(cipher.decrypt(&mut data, vector).ok()?).ok()
    }
}

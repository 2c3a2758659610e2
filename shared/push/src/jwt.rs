//! The signed tokens with which Apple and Google are asked for access.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use rustls::pki_types::{PrivatePkcs8KeyDer, pem::PemObject};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::{Code, wire};

pub(crate) enum SigningKey {
    Es256(EcdsaKeyPair),
    Rs256(RsaKeyPair),
}

impl SigningKey {
    pub fn es256(pem: &SecretString) -> Option<Self> {
        EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, der(pem)?.secret_pkcs8_der()).ok().map(Self::Es256)
    }

    pub fn rs256(pem: &SecretString) -> Option<Self> {
        RsaKeyPair::from_pkcs8(der(pem)?.secret_pkcs8_der()).ok().map(Self::Rs256)
    }

    pub fn sign(&self, key_id: Option<&str>, claims: &Value) -> Result<String, Code> {
        let mut header = match self {
            Self::Es256(_) => json!({"alg": "ES256"}),
            Self::Rs256(_) => json!({"alg": "RS256", "typ": "JWT"}),
        };
        if let Some(key_id) = key_id {
            header["kid"] = key_id.into();
        }
        let text = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(wire::json(part))).join(".");
        let random = SystemRandom::new();
        let signature = match self {
            Self::Es256(key) => key.sign(&random, text.as_bytes()).map(|signature| signature.as_ref().to_vec()),
            Self::Rs256(key) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &random, text.as_bytes(), &mut signature).map(|()| signature)
            }
        };
        Ok(format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature.map_err(|_| Code::CredentialsRefused)?)))
    }
}

/// A key that has been through a shell or a form often has `\n` in place of its line breaks.
fn der(pem: &SecretString) -> Option<PrivatePkcs8KeyDer<'static>> {
    PrivatePkcs8KeyDer::from_pem_slice(pem.expose_secret().trim().replace("\\n", "\n").as_bytes()).ok()
}

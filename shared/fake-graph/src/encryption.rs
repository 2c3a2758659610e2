//! Encrypted resource data, and the validation tokens that go with it.

use std::sync::LazyLock;

use aws_lc_rs::{
    cipher::{AES_256, EncryptionContext, PaddedBlockEncryptingKey, UnboundCipherKey},
    hmac,
    rand::{SystemRandom, generate},
    rsa::{KeyPair, KeySize, OAEP_SHA1_MGF1SHA1, OaepPublicEncryptingKey, PublicEncryptingKey, PublicKeyComponents},
    signature::{KeyPair as _, RSA_PKCS1_SHA256},
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use jiff::Timestamp;
use rustls::{pki_types::CertificateDer, server::ParsedCertificate};
use serde_json::{Value, json};

use crate::{Subscription, TENANT_ID, team};

const KEY_ID: &str = "fake-signing-key";
/// One for the process, since making it is slow.
static SIGNING_KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).expect("a new key"));

pub(crate) fn signing_keys() -> Value {
    let public = PublicKeyComponents::<Vec<u8>>::from(SIGNING_KEY.public_key());
    let [n, e] = [public.n, public.e].map(|number| BASE64_URL_SAFE_NO_PAD.encode(number));
    json!({"keys": [{"kty": "RSA", "use": "sig", "kid": KEY_ID, "n": n, "e": e}]})
}

/// What a valid token for this app says.
pub fn validation_claims(client_id: &str, now: Timestamp) -> Value {
    json!({
        "aud": client_id, "iss": format!("https://sts.windows.net/{TENANT_ID}/"), "tid": TENANT_ID, "ver": "1.0",
        "appid": "0bf30f3b-4a52-48df-9a82-234910c4a086", "nbf": now.as_second(), "exp": now.as_second() + 3600,
    })
}

/// Signs the claims as the token service would.
pub fn validation_token(claims: &Value) -> String {
    let header = json!({"typ": "JWT", "alg": "RS256", "kid": KEY_ID});
    let signed = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; SIGNING_KEY.public_modulus_len()];
    SIGNING_KEY.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).expect("it fits");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

/// `None` unless it is base64 of an X.509 certificate with an RSA key of 2048 to 4096 bits.
pub(crate) fn public_key(certificate: &str) -> Option<OaepPublicEncryptingKey> {
    let der = CertificateDer::from(BASE64_STANDARD.decode(certificate).ok()?);
    let key = PublicEncryptingKey::from_der(&ParsedCertificate::try_from(&der).ok()?.subject_public_key_info()).ok()?;
    OaepPublicEncryptingKey::new(key).ok().filter(|key| key.key_size_bits() <= 4096)
}

fn encrypt(resource: &Value, subscription: &Subscription) -> Option<Value> {
    let public = public_key(subscription.encryption_certificate.as_ref()?)?;
    let key: [u8; 32] = generate(&SystemRandom::new()).ok()?.expose();
    let mut data = resource.to_string().into_bytes();
    let cipher = PaddedBlockEncryptingKey::cbc_pkcs7(UnboundCipherKey::new(&AES_256, &key).ok()?).ok()?;
    cipher.less_safe_encrypt(&mut data, EncryptionContext::Iv128(key.first_chunk::<16>()?.into())).ok()?;
    let mut buffer = vec![0; public.ciphertext_size()];
    Some(json!({
        "data": BASE64_STANDARD.encode(&data),
        "dataKey": BASE64_STANDARD.encode(public.encrypt(&OAEP_SHA1_MGF1SHA1, &key, &mut buffer, None).ok()?),
        "dataSignature": BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &data)),
        "encryptionCertificateId": subscription.encryption_certificate_id,
    }))
}

/// One item about an app in a team, in which only the encrypted part names the team.
pub fn encrypted_app_notification(team: &str, app: &str, change_type: &str, subscription: &Subscription) -> Value {
    let id = team::opaque_installation_id(team, app);
    let resource = format!("appCatalogs/teamsApps('{app}')/installations('{id}')");
    let mut item = team::item(&resource, "teamsAppInstallation", change_type, &subscription.client_state);
    let installation = json!({"id": id, "teamsApp": {"id": app}, "scopeInfo": {"scope": "team", "teamId": team}});
    item["encryptedContent"] = json!(encrypt(&installation, subscription));
    item
}

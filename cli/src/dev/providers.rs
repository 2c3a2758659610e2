//! The options of `tasan dev` for APNs and FCM.

use anyhow::{Result, anyhow, ensure};
use secrecy::SecretString;
use tasan_fake_push::Server;
use tasan_local::Stack;
use tasan_platform::{Secret, lambda::variable};
use tasan_push::Provider;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// Base of APNs; https://api.push.apple.com reaches real phones, in both environments [default: a built-in fake]
    #[arg(long, value_name = "URL", value_parser = http2_url, help_heading = "Reminders")]
    pub apns_url: Option<String>,
    /// Pushes a second to APNs; 0 turns pacing off
    #[arg(long, value_name = "N", default_value_t = tasan_local::Options::default().apns_rate)]
    #[arg(help_heading = "Reminders")]
    pub apns_rate: u32,
    /// Base of FCM; https://fcm.googleapis.com reaches real phones [default: a built-in fake]
    #[arg(long, value_name = "URL", value_parser = http2_url, help_heading = "Reminders")]
    pub fcm_url: Option<String>,
    /// Pushes a second to FCM; 0 turns pacing off
    #[arg(long, value_name = "N", default_value_t = tasan_local::Options::default().fcm_rate)]
    #[arg(help_heading = "Reminders")]
    pub fcm_rate: u32,
}

fn http2_url(text: &str) -> Result<String> {
    ensure!(tasan_push::is_confidential(text), "it must start with https://, or with http:// on loopback");
    super::base_url(text)
}

impl Options {
    pub fn secrets(&self) -> Result<Vec<(Secret, SecretString)>> {
        let mut secrets = Vec::new();
        for (provider, url, secret, name) in [
            (Provider::Apns, &self.apns_url, Secret::ApnsKey, "APNS_KEY"),
            (Provider::Fcm, &self.fcm_url, Secret::FcmServiceAccount, "FCM_SERVICE_ACCOUNT"),
        ] {
            let option = format!("--{}-url", provider.as_str());
            match (url, variable(name).map(SecretString::from)) {
                (Some(_), Some(value)) => {
                    tasan_push::check_secret(provider, &value)
                        .map_err(|cause| anyhow!("cannot use {name}: {cause}"))?;
                    secrets.push((secret, value));
                }
                (Some(_), None) => tracing::warn!("{name} is not set, so {option} gets dummy credentials"),
                (None, Some(_)) => tracing::warn!("{name} is not used without {option}: the built-in fake has its own"),
                (None, None) => {}
            }
        }
        Ok(secrets)
    }
}

/// Functions in other processes speak HTTP/2 to these two, so each fake in use gets a port, which `settings` then names.
pub async fn serve_fakes(stack: &Stack, settings: &mut tasan_local::Options) -> Result<Vec<Server>> {
    let mut servers = Vec::new();
    for (fake, url) in [(&stack.apns, &mut settings.apns_url), (&stack.fcm, &mut settings.fcm_url)] {
        if url.is_none() {
            let server = fake.serve(None).await?;
            *url = Some(server.url.clone());
            servers.push(server);
        }
    }
    Ok(servers)
}

pub fn where_pushes_go(settings: &tasan_local::Options) -> String {
    let urls = Provider::ALL.into_iter().zip([&settings.expo_url, &settings.apns_url, &settings.fcm_url]);
    let mut places: Vec<_> =
        urls.filter_map(|(provider, url)| Some(format!("for {} go to {}", provider.title(), url.as_ref()?))).collect();
    if places.len() < Provider::ALL.len() {
        places.push(if places.is_empty() { "appear below" } else { "others appear below" }.into());
    }
    places.join("; ")
}

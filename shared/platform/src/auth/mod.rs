//! Who is calling, and whether they may.

mod keys;
mod oidc;
mod signing_keys;

use std::sync::Arc;

use axum::{
    extract::{RawPathParams, Request, State, rejection::RawPathParamsRejection},
    http::{Method, StatusCode, header},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};
use utoipa_axum::router::OpenApiRouter;

pub use self::oidc::Oidc;
use self::oidc::UserTokens;
use crate::{
    Clock, Platform, Secret, Secrets, Transport,
    http::{Problem, refuse_stray_queries},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Reminders,
    Teams,
    /// `GET` in both halves.
    Read,
}

impl Scope {
    const ALL: [Self; 3] = [Self::Reminders, Self::Teams, Self::Read];

    pub fn name(self) -> &'static str {
        match self {
            Self::Reminders => "reminders",
            Self::Teams => "teams",
            Self::Read => "read",
        }
    }
}

/// Tells a server key its scopes, so that the console offers only what the key may do.
const SCOPES_HEADER: &str = "tasan-scopes";

/// Handlers behind [`guard`] get this as an `Extension`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caller {
    Key { name: String, scopes: Vec<Scope> },
    User { id: String },
}

impl Caller {
    /// What a change records of its author.
    pub fn name(&self) -> &str {
        match self {
            Self::Key { name, .. } => name,
            Self::User { .. } => "user",
        }
    }

    pub fn has(&self, scope: Scope) -> bool {
        matches!(self, Self::Key { scopes, .. } if scopes.contains(&scope))
    }

    fn may(&self, half: Scope, method: &Method, user_in_path: Option<&str>) -> bool {
        match self {
            Self::Key { scopes, .. } => scopes.contains(&half) || (scopes.contains(&Scope::Read) && method.is_safe()),
            Self::User { id } => half == Scope::Reminders && user_in_path == Some(id),
        }
    }
}

#[derive(Clone)]
pub struct Authenticator {
    secrets: Secrets,
    user_tokens: Option<Arc<UserTokens>>,
}

impl Authenticator {
    /// Without `oidc`, only server keys are accepted.
    pub fn new(clock: Clock, secrets: Secrets, transport: Arc<dyn Transport>, oidc: Option<Oidc>) -> Self {
        Self { secrets, user_tokens: oidc.map(|oidc| Arc::new(UserTokens::new(clock, transport, oidc))) }
    }

    /// Who holds this server key or user token.
    pub async fn identify(&self, bearer: &str) -> Result<Caller, Problem> {
        // Also for users' tokens, so that taking the keys away closes the whole API.
        let Some(keys) = self.secrets.get(Secret::ApiKeys).await?.filter(|keys| !keys::are_none(keys)) else {
            return Err(unauthorized("no API key is configured, so every request is refused"));
        };
        match (jsonwebtoken::decode_header(bearer), &self.user_tokens) {
            (Ok(header), Some(user_tokens)) => user_tokens.verify(bearer, &header).await,
            (Ok(_), None) => Err(unauthorized("this is a user's token, and no OIDC issuer is configured")),
            (Err(_), _) => keys::find(&keys, bearer)?.ok_or_else(|| unauthorized("this key is not known")),
        }
    }
}

fn unauthorized(cause: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, format!("Authorization: {cause}"))
}

/// Lets through only callers who may use `half`. A user's token reaches only routes whose `{user}` is that user.
pub fn guard(routes: OpenApiRouter, platform: &Platform, half: Scope) -> OpenApiRouter {
    guard_any(routes, platform, &[half])
}

/// For routes that belong to several halves: any one of them will do.
pub fn guard_any(routes: OpenApiRouter, platform: &Platform, halves: &[Scope]) -> OpenApiRouter {
    refuse_stray_queries(routes)
        .route_layer(from_fn_with_state((platform.auth.clone(), Arc::<[Scope]>::from(halves)), admit))
}

async fn admit(
    State((auth, halves)): State<(Authenticator, Arc<[Scope]>)>,
    segments: Result<RawPathParams, RawPathParamsRejection>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let credentials = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let bearer = match credentials.and_then(|value| value.split_once(' ')) {
        Some((scheme, bearer)) if scheme.eq_ignore_ascii_case("bearer") => bearer.trim().to_owned(),
        _ => return Err(unauthorized("send `Bearer` and an API key or a user's token")),
    };
    let caller = auth.identify(&bearer).await?;
    let user = segments.iter().flatten().find(|(name, _)| *name == "user").map(|(_, user)| user);
    if !halves.iter().any(|half| caller.may(*half, request.method(), user)) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "Authorization: these credentials do not reach this route"));
    }
    let scopes = match &caller {
        Caller::Key { scopes, .. } => {
            Some([(SCOPES_HEADER, scopes.iter().map(|scope| scope.name()).collect::<Vec<_>>().join(","))])
        }
        Caller::User { .. } => None,
    };
    request.extensions_mut().insert(caller);
    Ok((scopes, next.run(request).await).into_response())
}

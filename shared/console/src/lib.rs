//! The web console. Its files are public and hold no data: the page asks the API for that, with the operator's key.

use axum::{Router, http::header, routing::get};

/// The browser runs only these files, talks only to this origin, and refuses to parse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
    trusted-types 'none'";

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("/console/", $name), include_str!(concat!("../assets/", $name)))),*]
    };
}

const PAGE: &str = include_str!("../assets/index.html");
const ICON: &[(&str, &str)] = embed!["icon.svg"];
const STYLES: &[(&str, &str)] = embed!["styles/frame.css", "styles/pages.css", "styles/parts.css"];
const SCRIPTS: &[(&str, &str)] = embed![
    "api.js",
    "dom.js",
    "feeds.js",
    "frame.js",
    "history.js",
    "key.js",
    "main.js",
    "routes.js",
    "session.js",
    "time.js",
    "pages/broadcast.js",
    "pages/broadcasts.js",
    "pages/changes.js",
    "pages/compose.js",
    "pages/deliveries.js",
    "pages/endpoint.js",
    "pages/endpoints.js",
    "pages/find.js",
    "pages/overview.js",
    "pages/phone.js",
    "pages/policy.js",
    "pages/sign-in.js",
    "pages/team.js",
    "pages/teams.js",
    "pages/template.js",
    "pages/templates.js",
    "pages/user.js",
    "pages/users.js",
    "parts/action.js",
    "parts/basics.js",
    "parts/chart.js",
    "parts/counts.js",
    "parts/endpoints.js",
    "parts/fields.js",
    "parts/notices.js",
    "parts/paged.js",
    "parts/pipeline.js",
    "parts/preview.js",
    "parts/region.js",
    "parts/sending.js",
    "parts/shares.js",
    "parts/sync.js",
    "parts/teams.js",
    "parts/timeline.js",
    "parts/user-lists.js",
    "words/broadcasts.js",
    "words/deliveries.js",
    "words/policy.js",
    "words/schedule.js",
    "words/teams.js",
];

/// `GET /console` and the files under it.
pub fn router() -> Router {
    let kinds = [
        ("text/html; charset=utf-8", &[("/console", PAGE), ("/console/", PAGE)][..]),
        ("image/svg+xml", ICON),
        ("text/css; charset=utf-8", STYLES),
        ("text/javascript; charset=utf-8", SCRIPTS),
    ];
    let mut router = Router::new();
    for (content_type, files) in kinds {
        for &(path, text) in files {
            let headers = [
                (header::CONTENT_TYPE, content_type),
                (header::CONTENT_SECURITY_POLICY, POLICY),
                (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
                (header::REFERRER_POLICY, "no-referrer"),
                // A cached module of an older release would not fit the others.
                (header::CACHE_CONTROL, "no-cache"),
            ];
            router = router.route(path, get(async move || (headers, text)));
        }
    }
    router
}

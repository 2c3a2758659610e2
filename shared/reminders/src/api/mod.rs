//! The HTTP routes of the `register` and `api` functions.

mod adherence;
mod allowance;
mod broadcasts;
mod deletion;
mod deliveries;
mod devices;
mod export;
mod health;
mod import;
mod inbox;
mod notifications;
mod queues;
mod reminders;
mod reports;
mod responses;
mod settings;
mod tags;
mod templates;
mod upcoming;
mod users;
mod verify;

pub use crate::store::LargestMinute;
use axum::{Extension, http::StatusCode};
pub use broadcasts::{BroadcastView, Created};
pub use deliveries::DeliveryView;
pub use devices::DeviceView;
pub use health::{Access, Health, ProviderHealth};
pub use import::{Assumed, Difference, ImportReport, MAX_IMPORT_ROWS, Outcome, RowError};
pub use reports::{Counts, Stats};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use tasan_platform::{
    auth::{Caller, Scope, guard},
    http::{PageQuery, Problem, parse_json},
};
pub use upcoming::Upcoming;
use utoipa::{IntoParams, OpenApi};
use utoipa_axum::{router::OpenApiRouter, routes};
pub use verify::{Capacity, Echo};

use crate::{
    Reminders,
    domain::{Invalid, UserId},
};

type App = axum::extract::State<Reminders>;
type Author = Extension<Caller>;
type Reply<T> = Result<T, Problem>;
type Fields = Map<String, Value>;

impl From<Invalid> for Problem {
    fn from(Invalid { field, cause }: Invalid) -> Self {
        Self::invalid(&field, cause)
    }
}

/// Types that only parameters name, which the routes do not collect by themselves.
#[derive(OpenApi)]
#[openapi(components(schemas(UserId, crate::domain::Moment, crate::domain::DeliveryId, crate::domain::DeviceId)))]
struct ParameterTypes;

impl Reminders {
    pub fn register_routes(&self) -> OpenApiRouter {
        let guarded = OpenApiRouter::new().routes(routes!(devices::register_device, devices::log_out));
        let open = OpenApiRouter::new().routes(routes!(devices::revoke));
        guard(guarded.with_state(self.clone()), &self.platform, Scope::Reminders).merge(open.with_state(self.clone()))
    }

    pub fn api_routes(&self) -> OpenApiRouter {
        let routes = OpenApiRouter::with_openapi(ParameterTypes::openapi())
            .routes(routes!(users::list_users))
            .routes(routes!(users::get_user, users::put_user, users::patch_user, users::erase_user))
            .routes(routes!(devices::list_devices))
            .routes(routes!(reminders::list_reminders))
            .routes(routes!(
                reminders::get_reminder,
                reminders::put_reminder,
                reminders::patch_reminder,
                reminders::delete_reminder
            ))
            .routes(routes!(upcoming::list_upcoming))
            .routes(routes!(notifications::send_notification))
            .routes(routes!(deliveries::list_deliveries))
            .routes(routes!(deliveries::get_delivery))
            .routes(routes!(responses::mark_done))
            .routes(routes!(responses::mark_skipped))
            .routes(routes!(responses::mark_opened))
            .routes(routes!(responses::snooze))
            .routes(routes!(responses::undo_response))
            .routes(routes!(responses::log_dose))
            .routes(routes!(adherence::get_adherence))
            .routes(routes!(inbox::list_inbox))
            .routes(routes!(tags::get_tags, tags::put_tags))
            .routes(routes!(broadcasts::list_broadcasts, broadcasts::create_broadcast))
            .routes(routes!(broadcasts::get_broadcast))
            .routes(routes!(broadcasts::cancel_broadcast))
            .routes(routes!(settings::list_categories))
            .routes(routes!(settings::get_category, settings::put_category, deletion::delete_category))
            .routes(routes!(settings::get_sending, settings::put_sending))
            .routes(routes!(templates::list_templates))
            .routes(routes!(templates::get_template, templates::put_template, deletion::delete_template))
            .routes(routes!(templates::preview_template))
            .routes(routes!(reports::get_stats))
            .routes(routes!(reports::list_unsuccessful))
            .routes(routes!(health::get_health))
            .routes(routes!(verify::start_probe))
            .routes(routes!(verify::get_probe, verify::remove_probe))
            .routes(routes!(verify::echo))
            .routes(routes!(verify::get_capacity))
            .routes(routes!(queues::get_queues))
            .routes(routes!(queues::redrive))
            .routes(routes!(import::import_rows))
            .routes(routes!(export::export_user))
            .routes(routes!(export::export_everyone));
        guard(routes.with_state(self.clone()), &self.platform, Scope::Reminders)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct UserPath {
    user: UserId,
}

/// `base` with each of `changes` in place of its field. A null brings back the field's default.
fn patched<T: Serialize + DeserializeOwned>(base: &T, changes: &Fields) -> Reply<T> {
    let mut fields = match serde_json::to_value(base) {
        Ok(Value::Object(fields)) => fields,
        _ => Fields::new(),
    };
    for (name, value) in changes {
        if !(value.is_null() && fields.remove(name).is_some()) {
            fields.insert(name.clone(), value.clone());
        }
    }
    typed(fields).map_err(|problem| {
        let is_the_cause =
            |name: &&String| changes[*name].is_null() && problem.detail.contains(&format!("missing field `{name}`"));
        changes
            .keys()
            .find(is_the_cause)
            .map_or(problem.clone(), |name| Problem::invalid(name, "is required, so it cannot be null"))
    })
}

fn typed<T: DeserializeOwned>(fields: Fields) -> Reply<T> {
    parse_json(Value::Object(fields).to_string().as_bytes())
}

fn is_a_user(caller: &Caller) -> bool {
    matches!(caller, Caller::User { .. })
}

fn only_for_server_keys(caller: &Caller, field: &str) -> Reply<()> {
    match is_a_user(caller) {
        true => Err(Problem::new(StatusCode::FORBIDDEN, format!("{field}: only for a server key"))),
        false => Ok(()),
    }
}

/// A body may repeat the id in its path, so that what `GET` returns can be saved again.
fn check_same_id<T: PartialEq>(field: &str, in_body: Option<&T>, in_path: &T) -> Reply<()> {
    match in_body {
        Some(in_body) if in_body != in_path => Err(Problem::invalid(field, "differs from the one in the path")),
        _ => Ok(()),
    }
}

//! Many rows in one request. Each goes in whole or not at all, and a second run changes nothing.

mod group;
mod merge;
mod row;

use std::collections::{BTreeMap, BTreeSet};

use axum::{Json, extract::State};
use futures::{StreamExt, TryStreamExt, stream};
use group::{Member, USERS_IN_A_GROUP};
pub use merge::Outcome;
use row::{Known, Row};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tasan_platform::{
    http::{Body, Problem},
    table,
};
use utoipa::ToSchema;

use super::{App, Author, Reply, settings::category_from};
use crate::{
    Reminders,
    domain::{BroadcastState, Name, Template, UserId},
    store::{broadcast_expiry, keys},
};

pub const MAX_IMPORT_ROWS: usize = 1000;
const GROUPS_AT_ONCE: usize = 2;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Import {
    #[schema(value_type = Vec<Object>, max_items = 1000)]
    rows: Vec<Box<RawValue>>,
    /// Check the rows and write nothing.
    #[serde(default)]
    dry_run: bool,
    /// Also overwrite what has been edited or deleted here since the last import.
    #[serde(default)]
    replace: bool,
    assume: Option<Assumed>,
}

/// For a dry run that takes several requests: what the earlier ones would have written.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Assumed {
    pub categories: BTreeSet<Name>,
    pub templates: BTreeSet<Name>,
    /// Those of them against which the rows' `vars` are to be checked.
    pub texts: Vec<Template>,
    /// The indexes of the rows whose user has been created.
    pub user_exists: BTreeSet<usize>,
    /// The indexes of the rows whose device or token has gone to another user.
    pub device_is_taken: BTreeSet<usize>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RowError {
    /// The index in `rows`.
    pub row: usize,
    /// 404 if the row's user does not exist, 409 if its device is another user's, 500 if what is stored of its
    /// user cannot be read, and otherwise 400.
    pub status: u16,
    pub detail: String,
}

/// A setting or a reminder in which a row differs from what was stored.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ImportDifference)]
pub struct Difference {
    /// The index in `rows`.
    pub row: usize,
    pub user: UserId,
    /// Such as `settings.time_zone` or `reminder.pill`.
    pub part: String,
    pub outcome: Outcome,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ImportReport {
    pub imported: usize,
    pub errors: Vec<RowError>,
    pub differences: Vec<Difference>,
}

type Refusals = Vec<(usize, Problem)>;

/// Import users, devices and reminders, or the rows of an export.
#[utoipa::path(post, path = "/v1/import", tag = "transfer", request_body = Import,
    responses((status = OK, body = ImportReport)))]
pub(super) async fn import_rows(
    State(app): App,
    author: Author,
    Body(import): Body<Import>,
) -> Reply<Json<ImportReport>> {
    if import.rows.len() > MAX_IMPORT_ROWS {
        return Err(Problem::invalid("rows", format!("more than the limit of {MAX_IMPORT_ROWS} in one request")));
    }
    if import.assume.is_some() && !import.dry_run {
        return Err(Problem::invalid("assume", "goes only with `dry_run`"));
    }
    let assumed = import.assume.unwrap_or_default();
    let (mut refusals, mut for_all, mut by_user) = (Refusals::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (index, text) in import.rows.iter().enumerate() {
        match Row::parse(text, app.now()) {
            Ok(row) => match row.user.clone() {
                Some(user) => by_user.entry(user).or_default().push((index, row.assuming(&assumed, index))),
                None => for_all.push((index, row)),
            },
            Err(problem) => refusals.push((index, problem)),
        }
    }
    let mut known = app.known_to(by_user.values().flatten().map(|(_, row)| row).collect(), author.name()).await?;
    known.replace = import.replace;
    known.templates.extend(assumed.templates.into_iter().map(|id| (id, None)));
    for template in assumed.texts {
        template.check()?;
        let id = template.id.clone().ok_or_else(|| Problem::invalid("assume.texts", "each needs an `id`"))?;
        known.templates.insert(id, Some(template));
    }
    for name in &assumed.categories {
        known.settings.set_category(known.settings.category(name))?;
    }
    for (index, row) in for_all {
        match app.import_for_all(row, &mut known, import.dry_run).await {
            Err(problem) if problem.status >= 500 => return Err(problem),
            result => refusals.extend(result.err().map(|problem| (index, problem))),
        }
    }
    // Of two users in one request with the same token, the first keeps it, as it would across two requests.
    let mut in_order: Vec<_> =
        by_user.iter().flat_map(|(user, rows)| rows.iter().map(move |row| (row, user))).collect();
    in_order.sort_unstable_by_key(|((index, _), _)| *index);
    for ((_, row), user) in in_order {
        let (items, key) = (row.owner_items(), user.key());
        if !row.device_is_taken && items.iter().all(|item| known.owners.get(item).is_none_or(|owner| *owner == key)) {
            known.owners.extend(items.into_iter().map(|item| (item, key.clone())));
        }
    }

    let (app, known) = (&app, &known);
    let groups = stream::iter(by_user).map(Member::new).chunks(USERS_IN_A_GROUP);
    let each_group = groups.map(|group| app.import_group(group, known, import.dry_run));
    let mut differences = Vec::new();
    for member in each_group.buffer_unordered(GROUPS_AT_ONCE).try_concat().await? {
        refusals.extend(member.refusals);
        differences.extend(member.differences);
    }
    differences.sort_by_key(|difference| difference.row);
    refusals.sort_unstable_by_key(|(index, _)| *index);
    let errors: Vec<_> = refusals
        .into_iter()
        .map(|(row, problem)| RowError { row, status: problem.status, detail: problem.detail })
        .collect();
    Ok(Json(ImportReport { imported: import.rows.len() - errors.len(), errors, differences }))
}

impl Reminders {
    async fn known_to<'a>(&self, rows: Vec<&Row>, author: &'a str) -> Reply<Known<'a>> {
        let named: BTreeSet<_> = rows
            .iter()
            .flat_map(|row| &row.reminder)
            .flat_map(|spec| spec.contents())
            .filter_map(|it| it.template)
            .collect();
        let templates = self.table().rows(named.iter().map(keys::template).collect::<Vec<_>>()).await?;
        let by_name =
            |row: &table::Row| Some((row.key.sk.parse().ok()?, row.open_or_skip().map(|stored| stored.value)));
        Ok(Known {
            author,
            replace: false,
            settings: self.settings().await?,
            templates: templates.values().filter_map(by_name).collect(),
            owners: self.owners(rows.iter().flat_map(|row| row.owner_items()).collect()).await?,
        })
    }

    async fn import_for_all(&self, row: Row, known: &mut Known<'_>, dry_run: bool) -> Reply<()> {
        match (row.category, row.template, row.broadcast) {
            (None, None, Some(mut broadcast)) => {
                broadcast.check(&known.settings)?;
                // Going on with it could reach users whose deliveries are yet to be imported.
                if broadcast.is_open() && broadcast.send_at <= self.now() {
                    broadcast.state = BroadcastState::Cancelled;
                }
                if !dry_run && self.create_broadcast(&broadcast, Vec::new()).await? {
                    let counts =
                        row.counts.iter().map(|(status, count)| (status.as_str().into(), (*count).into())).collect();
                    let expires = Some(broadcast_expiry(broadcast.send_at));
                    self.table().add(keys::broadcast_counts(&broadcast.id), &counts, expires).await?;
                }
            }
            (Some(fields), None, None) => {
                let name = fields.get("name").and_then(|name| name.as_str()).map(str::parse::<Name>);
                let name =
                    name.unwrap_or(Err("is missing")).map_err(|cause| Problem::invalid("category.name", cause))?;
                let category = category_from(&name, &fields, known.author)?;
                if row.if_absent && known.settings.check_known("name", &name).is_ok() {
                    return Ok(());
                }
                let mut settings = known.settings.clone();
                settings.set_category(category.clone())?;
                known.settings = settings;
                if !dry_run {
                    self.edit_settings(|settings| Ok(settings.set_category(category.clone())?)).await?;
                }
            }
            (None, Some(template), None) => {
                let id = template.id.clone().ok_or_else(|| Problem::invalid("template.id", "is missing"))?;
                template.check()?;
                let stays = row.if_absent && self.table().row(&keys::template(&id)).await?.is_some();
                if !dry_run && !stays {
                    self.save_template(&id, template.clone(), known.author).await?;
                }
                if !stays {
                    known.templates.insert(id, Some(template));
                }
            }
            _ => return Err(Problem::invalid("row", "give only one of `category`, `template` and `broadcast`")),
        }
        Ok(())
    }
}

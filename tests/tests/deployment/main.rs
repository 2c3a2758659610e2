//! `template.yaml` and the local stack describe the same system. `tests/aws` deploys the template itself.

mod dead_letters;
mod new_account;
mod probes;
mod routes;
mod template;

//! Filters that make a template pay for the whole of each value that it handles.

use std::collections::BTreeMap;

use minijinja::{
    Environment, Error, ErrorKind, State, Value, filters,
    value::{Rest, Tuple, ValueKind, ValueOrKwargs},
};

/// Pays for a value and leaves it as it is.
pub(crate) const WEIGH: &str = "<weigh>";
/// Pays for a value and replaces it with plain data, which defers no work and refers to no namespace.
pub(crate) const COPY: &str = "<copy>";
/// Pays for and applies the filter that its last argument names.
pub(crate) const APPLY: &str = "<apply>";

/// A value weighs the bytes of its strings, and this much for each item.
const ITEM_WEIGHT: usize = 16;
const MAX_WEIGHT: usize = 64 * 1024;
const MAX_DEPTH: usize = 16;
/// MiniJinja's own price of a byte.
const WEIGHT_PER_FUEL: usize = 64;
const WEIGHT_PRODUCT_PER_FUEL: usize = 512;

pub(crate) fn install(engine: &mut Environment) {
    engine.add_filter(WEIGH, |state: &State, value: Value| paid_copy(state, &value).map(|_| value));
    engine.add_filter(COPY, |state: &State, value: Value| paid_copy(state, &value).map(|(copy, _)| copy));
    engine.add_filter(APPLY, apply);
    // These allocate by `count` without paying, which adds up when `map` calls them.
    engine.add_filter("batch", |state: &State, value: Value, count: usize, fill: Option<Value>| {
        state.consume_fuel(count as u64)?;
        filters::batch(state, value, count, fill)
    });
    engine.add_filter("slice", |state: &State, value: Value, count: usize, fill: Option<Value>| {
        state.consume_fuel(count as u64)?;
        filters::slice(state, value, count, fill)
    });
}

fn apply(state: &mut State, arguments: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let arguments = arguments.into_values();
    let [input, options @ .., name] = &arguments[..] else { return Err(ErrorKind::MissingArgument.into()) };
    let name = name.as_str().unwrap_or_default();
    // A filter may go through its options once for each part of its input, as `trim` and `sort` do.
    let (_, input_weight) = paid_copy(state, input)?;
    for option in options {
        let (_, weight) = paid_copy(state, option)?;
        state.consume_fuel((input_weight * weight / WEIGHT_PRODUCT_PER_FUEL) as u64)?;
    }
    let output = state.apply_filter(name, &arguments[..arguments.len() - 1])?;
    let (copy, _) = paid_copy(state, &output)?;
    // A copy of a group would lose the names `grouper` and `list`, and groups defer no work.
    Ok(if name == "groupby" { output } else { copy })
}

fn paid_copy(state: &State, value: &Value) -> Result<(Value, usize), Error> {
    let mut weight = 0;
    let copy = copy(value, 0, &mut weight)?;
    state.consume_fuel((weight / WEIGHT_PER_FUEL) as u64)?;
    Ok((copy, weight))
}

/// Stops at the limits, however large the value is.
fn copy(value: &Value, depth: usize, weight: &mut usize) -> Result<Value, Error> {
    *weight += ITEM_WEIGHT + value.as_str().map_or(0, str::len);
    if *weight > MAX_WEIGHT || depth > MAX_DEPTH {
        return Err(ErrorKind::OutOfFuel.into());
    }
    let mut copy_part = |part: &Value| copy(part, depth + 1, weight);
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            let items = value.try_iter()?.map(|item| copy_part(&item)).collect::<Result<Vec<_>, _>>()?;
            Ok(if value.is_tuple() { Tuple::from(items).into() } else { items.into() })
        }
        ValueKind::Map => {
            let pairs = value.try_iter()?.map(|key| Ok((copy_part(&key)?, copy_part(&value.get_item(&key)?)?)));
            Ok(pairs.collect::<Result<BTreeMap<_, _>, Error>>()?.into())
        }
        _ => Ok(value.clone()),
    }
}

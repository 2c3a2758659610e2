//! Chooses among the languages that a template has, by the data of Unicode's CLDR.

use std::iter;

use icu_locale::{
    DataLocale, LanguageIdentifier, Locale, LocaleCanonicalizer, LocaleExpander, fallback::LocaleFallbacker,
};

/// The offered tag that a reader of `wanted` is best served by, or `None` if all are foreign to them. In order:
///
/// 1. The same tag, whatever its case, and with `_` for `-`.
/// 2. The nearest wider one: `es-419` and then `es` for `es-MX`, or `no` for `nb-NO`.
/// 3. The nearest relative in the same script: `de-DE` for `de-AT`, or `zh-TW` for `zh-HK`.
/// 4. The bare language, which names no script: `zh` for `zh-TW`.
pub fn best_locale<'a>(wanted: &str, offered: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let offered: Vec<_> = offered.into_iter().collect();
    let spelled = |tag: &str| offered.iter().copied().find(|offer| folded(offer) == folded(tag));
    spelled(wanted).or_else(|| nearest(wanted, &offered)).or_else(|| spelled(wanted.split(['-', '_']).next()?))
}

fn nearest<'a>(wanted: &str, offered: &[&'a str]) -> Option<&'a str> {
    let wanted = ancestry(&completed(parse(wanted)?));
    let ranked = offered.iter().filter_map(|tag| {
        let offer = parse(tag)?;
        let ancestors = ancestry(&offer);
        let distance = wanted.iter().position(|ancestor| ancestors.contains(ancestor))?;
        let is_relative = !wanted.contains(ancestors.first()?);
        let main_region = completed(LanguageIdentifier { region: None, ..offer.clone() }).region;
        let is_regional = offer.region.is_some() && offer.region != main_region;
        Some((is_relative, distance, is_regional, *tag))
    });
    ranked.min().map(|(.., tag)| tag)
}

fn folded(tag: &str) -> String {
    tag.to_ascii_lowercase().replace('_', "-")
}

/// Reads as much of the tag as is well formed, and replaces retired codes such as `iw`.
fn parse(tag: &str) -> Option<LanguageIdentifier> {
    let tag = folded(tag);
    let mut prefixes = iter::successors(Some(tag.as_str()), |tag| Some(tag.rsplit_once('-')?.0));
    let mut locale: Locale = prefixes.find_map(|prefix| prefix.parse().ok())?;
    LocaleCanonicalizer::new_common().canonicalize(&mut locale);
    Some(locale.id)
}

/// With the likely script and region filled in.
fn completed(mut id: LanguageIdentifier) -> LanguageIdentifier {
    LocaleExpander::new_common().maximize(&mut id);
    id
}

/// The locale and those that it inherits from, nearest first: `en-AU`, `en-001`, `en`.
fn ancestry(id: &LanguageIdentifier) -> Vec<DataLocale> {
    let mut walk = LocaleFallbacker::new().for_config(Default::default()).fallback_for(id.into());
    let mut ancestors = Vec::new();
    while !walk.get().is_unknown() {
        ancestors.push(*walk.get());
        walk.step();
    }
    ancestors
}

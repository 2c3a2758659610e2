use tasan_wording::best_locale;

#[test]
fn a_reader_gets_the_nearest_language_that_they_can_read() {
    let cases = [
        ("fi-FI", "en fi fi-FI", Some("fi-FI")),
        ("FI_fi", "en fi fi-FI", Some("fi-FI")),
        ("fi", "en fi fi-FI", Some("fi")),
        ("fi_FI", "en fi", Some("fi")),
        ("fi-SE", "en fi fi-FI", Some("fi")),
        ("sv", "en fi", None),
        ("zh-Hant-TW", "en zh zh-CN zh-HK zh-TW", Some("zh-TW")),
        ("zh-Hant-TW", "en zh-CN zh-Hans", None),
        ("zh-TW", "zh zh-Hans zh-Hant", Some("zh-Hant")),
        ("zh-HK", "zh zh-CN zh-TW", Some("zh-TW")),
        ("zh-Hant", "zh-CN zh-HK zh-TW", Some("zh-TW")),
        ("zh-Hans-TW", "zh-CN zh-TW", Some("zh-CN")),
        ("zh", "zh-CN zh-TW", Some("zh-CN")),
        ("zh-CN", "en zh-TW", None),
        ("zh-TW", "en zh", Some("zh")),
        ("sr-Latn-RS", "sr sr-Latn", Some("sr-Latn")),
        ("sr-RS", "sr-Cyrl sr-Latn", Some("sr-Cyrl")),
        ("nb-NO", "en no", Some("no")),
        ("nb-NO", "nb nn no", Some("nb")),
        ("no", "en nn nb", Some("nb")),
        ("iw", "en he", Some("he")),
        ("he-IL", "en iw", Some("iw")),
        ("in_ID", "en id", Some("id")),
        ("de-AT", "en de-CH de-DE", Some("de-DE")),
        ("de", "de-AT de-DE", Some("de-DE")),
        ("es-MX", "es es-419 es-ES", Some("es-419")),
        ("pt-AO", "pt-BR pt-PT", Some("pt-PT")),
        ("en-AU", "en-GB en-US", Some("en-GB")),
        ("en-US-u-hc-h23", "en-GB en-US", Some("en-US")),
        ("fi-FI-", "en fi-FI", Some("fi-FI")),
        ("und", "fi", None),
        ("", "en", None),
    ];
    for (wanted, offered, best) in cases {
        assert_eq!(best_locale(wanted, offered.split(' ')), best, "{wanted} among {offered}");
        assert_eq!(best_locale(wanted, offered.rsplit(' ')), best, "{wanted} among {offered}, reversed");
    }
}

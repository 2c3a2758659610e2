use std::thread;

use serde_json::json;
use tasan_wording::{Error, check};

use crate::render;

#[test]
fn a_value_cannot_be_doubled_without_end() {
    let doublings = [
        ("1", "[a, a]"),
        ("1", "(a, a)"),
        ("1", "{1: a, 2: a}"),
        ("1", "dict(x=a, y=a)"),
        ("1", "namespace(x=a, y=a)"),
        ("'x'", "a ~ a"),
        ("'x'", "a + a"),
        ("[1]", "a + a"),
        ("[1]", "a * 2"),
        ("[1]", "a | chain(a)"),
        ("[1]", "a | zip(a)"),
        ("[1]", "[a] | batch(2, a)"),
        ("'xx'", "a | replace('x', a)"),
        ("'x'", "'%s%s' | format(a, a)"),
    ];
    for (first, next) in doublings {
        let source = format!("{{% set a = {first} %}}{}{{{{ a }}}}", format!("{{% set a = {next} %}}").repeat(60));
        assert_eq!(render(&source, json!({})), Err(Error::TooMuchWork), "{next}");
        assert_eq!(check(&source), Err(Error::TooMuchWork), "{next}");
    }
}

#[test]
fn work_cannot_be_hidden_in_a_small_value() {
    for (first, next, text) in [("[]", "a | chain(a)", "[]"), ("[]", "a + a", "[]"), ("[1]", "(a + a)[1:]", "[1]")] {
        let source = format!("{{% set a = {first} %}}{}{{{{ a }}}}", format!("{{% set a = {next} %}}").repeat(90));
        assert_eq!(render(&source, json!({})).unwrap(), text);
    }
}

#[test]
fn a_namespace_cannot_hold_itself() {
    let source = "{% set ns = namespace() %}{% set ns.a = ns %}{{ ns }}";
    assert_eq!(render(source, json!({})).unwrap(), "{'a': {}}");
    let deepening = "{% set ns = namespace(a=1) %}{% for i in range(99) %}{% set ns.a = [ns.a] %}{% endfor %}";
    assert_eq!(render(deepening, json!({})), Err(Error::TooMuchWork));
}

#[test]
fn no_count_or_width_buys_time_or_memory() {
    let expressions = [
        "'x' * 99999999",
        "'x' * n",
        "[1] * n",
        "[1] * 999999",
        "[1] * 9999999 == [1] * 9999999",
        "([1] * 9999999) ~ ''",
        "2 in [1] * 9999999",
        "range(99999)",
        "'%99999999s' | format(1)",
        "'%.99999999f' | format(1.5)",
        "'a' | indent(n, true)",
        "[1] | batch(n, 0)",
        "[1] | slice(n)",
        "('x' * 3000) | map('batch', 9000, 0)",
        "('x' * 3000) | map('slice', 9000)",
        "('x' * 9000) | replace('x', 'x' * 9000)",
        "range(3000) | join('x' * 9000)",
        "('a' * 30000) | trim('b' * 30000 ~ 'a')",
        "range(999) | sort(attribute='a,' * 9000)",
    ];
    for expression in expressions {
        let source = format!("{{% set a = {expression} %}}");
        assert_eq!(render(&source, json!({"n": 999_999})), Err(Error::TooMuchWork), "{expression}");
    }
    let loops = "{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}";
    assert_eq!(render(loops, json!({})), Err(Error::TooMuchWork));
    assert_eq!(render("{{ 'x' * 4097 }}", json!({})), Err(Error::TooLong));
}

#[test]
fn nothing_recurses_or_keeps_its_arguments() {
    let sources = [
        "{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}",
        "{% for a in [1] %}{{ loop.changed(loop) }}{% endfor %}",
        "{{ 1 | default(*[1]) }}",
    ];
    for source in sources {
        assert!(matches!(render(source, json!({})), Err(Error::Unsupported(_))), "{source}");
    }
}

/// Tokio gives its threads 2 MB, and a debug build has the largest frames.
#[test]
fn the_deepest_template_that_is_allowed_fits_in_half_a_stack() {
    let shapes: [fn(usize) -> String; 9] = [
        |n| format!("{{{{ {}a{} }}}}", "(".repeat(n), ")".repeat(n)),
        |n| format!("{{{{ {}a }}}}", "-".repeat(n)),
        |n| format!("{{{{ {}a }}}}", "not ".repeat(n)),
        |n| format!("{{{{ a{} }}}}", "+1".repeat(n)),
        |n| format!("{{{{ a{} }}}}", "*1".repeat(n)),
        |n| format!("{{{{ a{} }}}}", "|e".repeat(n)),
        |n| format!("{{{{ {}1 }}}}", "1 if 0 else ".repeat(n)),
        |n| format!("{{%if 0%}}{}{{%endif%}}", "{%elif 0%}".repeat(n)),
        |n| {
            let deep = format!("{{{{ {}{}a{} }}}}", "(".repeat(12), "-".repeat(100), ")".repeat(12));
            format!("{}{deep}{}", "{%if a%}".repeat(n), "{%endif%}".repeat(n))
        },
    ];
    let run = move || {
        for shape in shapes {
            let refusal = (1..2000).find_map(|n| render(&shape(n), json!({"a": 1})).err());
            assert!(matches!(refusal, Some(Error::TooComplex { .. })), "{}: {refusal:?}", shape(2));
        }
    };
    thread::Builder::new().stack_size(1 << 20).spawn(run).unwrap().join().unwrap();
}

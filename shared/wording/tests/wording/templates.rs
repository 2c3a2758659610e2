use minijinja::{Environment, UndefinedBehavior, value::Serde};
use serde_json::json;
use tasan_wording::{Error, check};

use crate::render;

#[test]
fn ordinary_templates_read_as_in_plain_minijinja() {
    let vars = json!({
        "name": " ada ", "doses": 2, "note": "", "long": "x".repeat(1500), "dose": {"mg": 2.5, "unit": "mg"},
        "drugs": [{"name": "b", "at": "am"}, {"name": "a", "at": "pm"}, {"name": "c", "at": "am"}],
    });
    let sources = [
        "Hi {{ name | trim | title }}, {{ doses * dose.mg }} {{ dose['unit'] }}",
        "{% if note %}{{ note }}{% elif doses > 1 and not absent %}many{% else %}one{% endif %}",
        "{{ absent | default('none') }} {{ note | default(name, true) }} {{ absent or 'x' }}{{ 's' if doses == 1 }}",
        "{{ dose.absent is defined }} {{ 1 < doses < 3 }} {{ doses in [1, doses] }} {{ (doses, 1) }}",
        "{% set total = doses + 1 %}{% set all %}{{ total ** 2 // 2 }}{% endset %}{{ all ~ '!' * doses }}",
        "{% for drug in drugs if drug.at == 'am' %}{{ loop.index }}{{ loop.cycle('.', ')') }}{{ drug.name }}{% endfor %}",
        "{% for i in range(0) %}{% else %}none{% endfor %}{% for key, value in dose | items %}{{ key }}{% endfor %}",
        "{% for i in range(200) %}{{ i % 10 }}{% endfor %}",
        "{{ drugs | sort(attribute='name', reverse=true) | map(attribute='name') | map('upper') | join(', ') }}",
        "{% set groups = drugs | groupby('at') %}{% for g in groups %}{{ g.grouper }}{{ g.list | length }}{% endfor %}",
        "{% set ns = namespace(all=[]) %}{% for d in drugs %}{% set ns.all = ns.all + [d.name] %}{% endfor %}{{ ns.all }}",
        "{{ '%05.1f %s' | format(dose.mg, name[1:3]) }} {{ dose.mg | round(precision=0) | int }} {{ -doses | abs }}",
        "{{ {'am': 'Morning', 'pm': name}[drugs[0].at] }} {{ range(5) | batch(2, 0) }} {{ range(5) | slice(2) }}",
        "{% filter upper %}{{ name | replace('a', 'o') | indent(2, true) }}{% endfilter %}{% raw %}{{{% endraw %}",
        "{% with a = long | default(long) %}{{ a | replace('y', name) }}{% endwith %}{# gone #}\n",
        "",
    ];
    let mut plain = Environment::new();
    plain.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    for source in sources {
        assert_eq!(check(source), Ok(()), "{source}");
        assert_eq!(render(source, vars.clone()), Ok(plain.render_str(source, Serde(&vars)).unwrap()), "{source}");
    }
}

#[test]
fn variables_stay_text() {
    let text = "{{ 7 * 7 }} <b>&\"";
    assert_eq!(render("{{ name }}", json!({"name": text})).unwrap(), text);
}

#[test]
fn a_missing_variable_is_named() {
    let cases = [
        ("Take {{ drug }}", "drug"),
        ("{% if note %}{{ note }}{% endif %}{{ drug | upper }}", "drug"),
        ("{{ drug ~ (note | default('')) }}", "drug"),
        ("{{ count + 1 }}", "count"),
        ("{% if count > 1 %}s{% endif %}", "count"),
        ("{{ dose.unit }}", "dose.unit"),
        ("{{ drug.name }}", "drug"),
        ("{% for drug in drugs %}{% endfor %}", "drugs"),
        ("{{ '%s' | format(drug) }}", "drug"),
    ];
    for (source, name) in cases {
        assert_eq!(render(source, json!({"dose": {}})), Err(Error::MissingVariable(name.into())), "{source}");
    }
}

#[test]
fn a_save_names_the_fault_in_any_branch() {
    let cases = [
        ("{{ name", "syntax error"),
        ("{% if a == 'rare' %}{{ a | shout }}{% endif %}", "no filter `shout`"),
        ("{% if a == 'rare' and a is loud %}{% endif %}", "no test `loud`"),
        ("{% if a == 'rare' %}{{ now() }}{% endif %}", "no function `now`"),
        ("{{ a.upper() }}", "no method `upper`"),
        ("{{ a | center(9) }}", "no filter `center`"),
        ("{{ a | upper(1) }}", "too many arguments"),
        ("{% macro a() %}{{ a() }}{% endmacro %}", "macro"),
        ("{% include 'other' %}", "include"),
    ];
    for (source, cause) in cases {
        let message = check(source).unwrap_err().to_string();
        assert!(message.contains(cause), "{source}: {message}");
    }
}

#[test]
fn a_stored_fault_in_a_branch_that_is_not_taken_does_no_harm() {
    assert_eq!(render("{% if a %}{{ a | shout }}{% endif %}ok", json!({})).unwrap(), "ok");
}

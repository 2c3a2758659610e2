//! A compiled template, with a meter after each instruction that can give a list or a map.

use std::{collections::BTreeMap, sync::LazyLock};

use minijinja::{
    AutoEscape, Environment, Template, UndefinedBehavior, Value,
    machinery::{self, Instruction, Instructions},
    value::{Serde, ValueKind},
};

use crate::{Error, MAX_TEXT_BYTES, meter, source::Source};

/// One unit pays for an instruction or for 64 bytes.
const FUEL: u64 = 20_000;
/// The bit of `PushLoop` that marks `{% for … recursive %}`.
const RECURSIVE_LOOP: u8 = 2;
/// Tells MiniJinja to look a filter up by its name.
const UNCACHED: u8 = u8::MAX;

static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    // A push that reads "Take your " is worse than one that is reported.
    engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    engine.set_fuel(Some(FUEL));
    // Only then does an error name the variable that is missing.
    engine.set_debug(true);
    engine.remove_global("debug");
    meter::install(&mut engine);
    engine
});

pub(crate) struct Program<'a> {
    template: Template<'a, 'a>,
}

impl<'a> Program<'a> {
    pub fn compile(source: &'a Source) -> Result<Self, Error> {
        let source = source.as_str();
        let template = ENGINE.template_from_str(source).map_err(|error| Error::from_engine(&error, source))?;
        Ok(Self { template })
    }

    pub fn variables(&self) -> Vec<String> {
        self.template.undeclared_variables(false).into_iter().filter(|name| !is_function(name)).collect()
    }

    /// MiniJinja itself notices a misspelt name only in a branch that runs.
    pub fn check_names(&self) -> Result<(), Error> {
        let is_a = |kind, name: &str| ENGINE.empty_state().perform_test(kind, &[name.into()]).unwrap_or(false);
        listed(self.instructions()).try_for_each(|instruction| {
            let (kind, name) = match *instruction {
                Instruction::ApplyFilter(name, ..) if !is_a("filter", name) => ("filter", name),
                Instruction::PerformTest(name, ..) if !is_a("test", name) => ("test", name),
                Instruction::CallFunction(name, _) if !is_function(name) => ("function", name),
                Instruction::CallMethod(name, _) if name != "cycle" => ("method", name),
                _ => return Ok(()),
            };
            Err(Error::Invalid(format!("there is no {kind} `{name}`")))
        })
    }

    pub fn run(&self, vars: &BTreeMap<String, serde_json::Value>) -> Result<String, Error> {
        let (program, no_blocks) = (metered(self.instructions())?, BTreeMap::new());
        let mut text = String::new();
        let mut output = machinery::make_string_output(&mut text);
        machinery::eval(&ENGINE, &program, Value::from(Serde(vars)), &no_blocks, &mut output, AutoEscape::None)
            .map_err(|error| Error::from_engine(&error, self.template.source()))?;
        if text.len() > MAX_TEXT_BYTES { Err(Error::TooLong) } else { Ok(text) }
    }

    fn instructions(&self) -> &Instructions<'_> {
        &machinery::get_compiled_template(&self.template).instructions
    }
}

fn is_function(name: &str) -> bool {
    ENGINE.globals().any(|(global, _)| global == name)
}

fn listed<'p, 'a>(program: &'p Instructions<'a>) -> impl Iterator<Item = &'p Instruction<'a>> {
    (0..).map_while(|index| program.get(index))
}

fn metered<'a>(original: &Instructions<'a>) -> Result<Instructions<'a>, Error> {
    let mut program = Instructions::new(original.name(), original.source());
    // Where each instruction of the original now starts, and then the end.
    let mut starts = vec![0];
    for (index, instruction) in (0..).zip(listed(original)) {
        let mut last = 0;
        for step in with_meter(instruction.clone(), original.get(index + 1))? {
            last = match original.get_span(index) {
                Some(span) => program.add_with_span(step, span),
                None => program.add(step),
            };
        }
        starts.push(last + 1);
    }
    for index in 0..starts[starts.len() - 1] {
        if let Some(
            Instruction::Jump(target)
            | Instruction::JumpIfFalse(target)
            | Instruction::JumpIfFalseOrPop(target)
            | Instruction::JumpIfTrueOrPop(target)
            | Instruction::Iterate(target),
        ) = program.get_mut(index)
        {
            *target = starts[*target as usize];
        }
    }
    Ok(program)
}

fn with_meter<'a>(instruction: Instruction<'a>, next: Option<&Instruction>) -> Result<Vec<Instruction<'a>>, Error> {
    use Instruction::*;
    let (weigh, copy) = (ApplyFilter(meter::WEIGH, Some(1), UNCACHED), ApplyFilter(meter::COPY, Some(1), UNCACHED));
    Ok(match instruction {
        PushLoop(flags) if flags & RECURSIVE_LOOP != 0 => return Err(Error::Unsupported("a recursive loop")),
        // It keeps its arguments, so a loop could be made to hold itself.
        CallMethod("changed", _) => return Err(Error::Unsupported("`loop.changed`")),
        ApplyFilter(name, count, _) => {
            vec![LoadConst(name.into()), ApplyFilter(meter::APPLY, count.map(|count| count + 1), UNCACHED)]
        }
        // The value lies under the namespace that is to hold it.
        SetAttr(_) => vec![Swap, copy, Swap, instruction],
        // Of `a.b.c`, only the end is used.
        Lookup(_) | GetAttr(_) if matches!(next, Some(GetAttr(_))) => vec![instruction],
        Lookup(_) | GetAttr(_) | CallFunction(..) | CallMethod(..) | CallObject(_) => vec![instruction, weigh],
        BuildList(_) | BuildTuple(_) | BuildMap(_) | Add | Mul | Slice => vec![instruction, copy],
        LoadConst(ref value) if matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) => vec![instruction, copy],
        _ => vec![instruction],
    })
}

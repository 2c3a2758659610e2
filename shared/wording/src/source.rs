//! Bounds what compiling a template can cost, from its tokens alone. The compiler recurses, and burns no fuel.

use minijinja::machinery::{Token, tokenize};

use crate::{Error, MAX_TEXT_BYTES};

const MAX_BRACKET_DEPTH: usize = 12;
/// Each operator of a chain such as `a ~ b ~ c` adds a level.
const MAX_TERMS_IN_A_TAG: usize = 120;
/// So does each `elif`.
const MAX_BLOCKS: usize = 100;

/// The text of a template that is safe to compile.
pub(crate) struct Source(String);

impl Source {
    pub fn new(source: &str) -> Result<Self, Error> {
        at_most(MAX_TEXT_BYTES, "bytes", source.len())?;
        let tokens = tokenize(source, false, Default::default()).collect::<Result<Vec<_>, _>>();
        let tokens = tokens.map_err(|error| Error::from_engine(&error, source))?;
        if tokens.windows(2).any(|pair| matches!(pair, [(Token::ParenOpen | Token::Comma, _), (Token::Mul, _)])) {
            return Err(Error::Unsupported("`*` before an argument"));
        }
        check_depth(tokens.iter().map(|(token, _)| token))?;
        // The compiler would work out `[1] * 9999999 ~ ""` itself. A factor with a filter leaves that to the run.
        let mut text = source.to_owned();
        for (_, span) in tokens.iter().rev().filter(|(token, _)| matches!(token, Token::Mul)) {
            text.insert_str(span.end_offset as usize, "1|int*");
        }
        Ok(Self(text))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn check_depth<'a>(tokens: impl Iterator<Item = &'a Token<'a>>) -> Result<(), Error> {
    let (mut brackets, mut terms, mut blocks) = (0_usize, 0, 0);
    for token in tokens {
        if terms == 0 && matches!(token, Token::Ident("if" | "elif" | "for" | "with" | "set" | "filter" | "autoescape"))
        {
            blocks += 1;
        }
        match token {
            Token::VariableStart | Token::BlockStart => terms = 0,
            Token::BracketOpen | Token::ParenOpen | Token::BraceOpen => (brackets, terms) = (brackets + 1, terms + 1),
            Token::BracketClose | Token::ParenClose | Token::BraceClose => brackets = brackets.saturating_sub(1),
            // A long table of constants is flat.
            Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Float(_) | Token::Comma | Token::Colon => {}
            _ => terms += 1,
        }
        at_most(MAX_BRACKET_DEPTH, "brackets inside each other", brackets)?;
        at_most(MAX_TERMS_IN_A_TAG, "names and operators in one tag", terms)?;
        at_most(MAX_BLOCKS, "`if`, `elif`, `for` and `set` tags", blocks)?;
    }
    Ok(())
}

fn at_most(limit: usize, what: &'static str, count: usize) -> Result<(), Error> {
    if count <= limit { Ok(()) } else { Err(Error::TooComplex { what, limit }) }
}

use minijinja::ErrorKind;

use crate::MAX_TEXT_BYTES;

/// The messages are for whoever wrote the template. They can quote it, so they do not belong in a log.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The name, such as `drug` or `dose.unit`.
    #[error("the variable `{0}` is missing")]
    MissingVariable(String),
    /// A value does not suit what is done with it, as in `"two" + 1`.
    #[error("{0}")]
    WrongValue(String),
    /// Bad syntax, an unknown name, or the wrong arguments for a filter.
    #[error("{0}")]
    Invalid(String),
    #[error("a template cannot use {0}")]
    Unsupported(&'static str),
    #[error("the template has more than {limit} {what}")]
    TooComplex { what: &'static str, limit: usize },
    #[error("the template takes too many steps, or builds too large a value")]
    TooMuchWork,
    #[error("the text comes out longer than the limit of {MAX_TEXT_BYTES} bytes")]
    TooLong,
}

impl Error {
    pub(crate) fn from_engine(error: &minijinja::Error, source: &str) -> Self {
        let mut message = error.kind().to_string();
        message.extend(error.detail().map(|detail| format!(": {detail}")));
        message.extend(error.line().map(|line| format!(" (line {line})")));
        match (error.kind(), undefined_name(error)) {
            (ErrorKind::OutOfFuel, _) => Self::TooMuchWork,
            (_, Some(name)) => Self::MissingVariable(name.into()),
            (ErrorKind::UndefinedError, None) => {
                let expression = error.range().and_then(|range| source.get(range));
                Self::MissingVariable(expression.unwrap_or(source).into())
            }
            (ErrorKind::InvalidOperation | ErrorKind::CannotUnpack, None) => Self::WrongValue(message),
            _ => Self::Invalid(message),
        }
    }
}

/// MiniJinja gives the name only inside its message.
fn undefined_name(error: &minijinja::Error) -> Option<&str> {
    let (before, _) = error.detail()?.rsplit_once("` is undefined")?;
    Some(before.rsplit_once('`')?.1)
}

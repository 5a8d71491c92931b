//! An error on its way to an error handler: a class, and words that name the argument at fault.
//!
//! Open MPI passes a bare code, and so can name only the function.

use std::fmt::Display;

use crate::abi::*;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Boxed, so that a `Result` costs nothing until it fails.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub class: c_int,
    pub message: String,
    /// Whose handler is to hear of it, when the call itself names no communicator.
    pub comm: Option<MPI_Comm>,
}

/// `fail!(MPI_ERR_COUNT, "count is {count}")` is an [`Error`].
macro_rules! fail {
    ($class:expr, $($message:tt)*) => {
        $crate::error::Error::new($class, format_args!($($message)*))
    };
}

/// Returns such an error unless the condition holds.
macro_rules! require {
    ($condition:expr, $class:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::error::fail!($class, $($message)*));
        }
    };
}

pub(crate) use {fail, require};

impl Error {
    #[cold]
    pub fn new(class: c_int, message: impl Display) -> Self {
        Self(Box::new(Details { class, message: message.to_string(), comm: None }))
    }

    pub fn on(mut self, comm: MPI_Comm) -> Self {
        self.0.comm = Some(comm);
        self
    }
}

impl std::ops::Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl From<glassmpi::Error> for Error {
    #[cold]
    fn from(error: glassmpi::Error) -> Self {
        use glassmpi::Error::*;
        let class = match error {
            InvalidRank { .. } => MPI_ERR_RANK,
            InvalidRoot { .. } => MPI_ERR_ROOT,
            InvalidTag { .. } => MPI_ERR_TAG,
            Truncated { .. } => MPI_ERR_TRUNCATE,
            InvalidCount(_) => MPI_ERR_COUNT,
            _ => MPI_ERR_OTHER,
        };
        Self::new(class, error)
    }
}

/// A count, a length or a size, which must not be negative.
#[inline]
pub fn not_negative<N>(class: c_int, name: impl Display, value: N) -> Result<usize>
where
    N: TryInto<usize> + Display + Copy,
{
    value.try_into().map_err(move |_| negative(class, name, value))
}

#[cold]
#[inline(never)]
fn negative(class: c_int, name: impl Display, value: impl Display) -> Error {
    fail!(class, "{name} is {value}, and must not be negative")
}

/// A count of elements or of requests.
#[inline]
pub fn count_of(name: impl Display, value: c_int) -> Result<usize> {
    not_negative(MPI_ERR_COUNT, name, value)
}

/// A result as an int, or `MPI_UNDEFINED` if there is none or it does not fit.
pub fn int_or_undefined(value: impl Into<Option<usize>>) -> c_int {
    value.into().and_then(|value| value.try_into().ok()).unwrap_or(MPI_UNDEFINED)
}

/// Names one element of an array argument, as in `counts[3]`.
#[derive(Clone, Copy)]
pub struct Element(pub &'static str, pub usize);

impl Display for Element {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}[{}]", self.0, self.1)
    }
}

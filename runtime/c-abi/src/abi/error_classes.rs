//! The standard's error classes. Every code that the library returns is one of these.
//!
//! Open MPI: `ompi/errhandler/errcode.c`.

use std::ffi::c_int;

macro_rules! classes {
    ($($name:ident = $code:literal: $meaning:literal,)*) => {
        $(pub const $name: c_int = $code;)*

        /// A class's name and meaning, if there is such a class.
        pub fn describe(class: c_int) -> Option<&'static str> {
            match class {
                0 => Some("MPI_SUCCESS: no error"),
                $($name => Some(concat!(stringify!($name), ": ", $meaning)),)*
                _ => None,
            }
        }
    };
}

classes! {
    MPI_ERR_BUFFER = 1: "invalid buffer",
    MPI_ERR_COUNT = 2: "invalid count",
    MPI_ERR_TYPE = 3: "invalid datatype",
    MPI_ERR_TAG = 4: "invalid tag",
    MPI_ERR_COMM = 5: "invalid communicator",
    MPI_ERR_RANK = 6: "invalid rank",
    MPI_ERR_REQUEST = 7: "invalid request",
    MPI_ERR_ROOT = 8: "invalid root",
    MPI_ERR_GROUP = 9: "invalid group",
    MPI_ERR_OP = 10: "invalid operation",
    MPI_ERR_TOPOLOGY = 11: "invalid topology",
    MPI_ERR_DIMS = 12: "invalid dimensions",
    MPI_ERR_ARG = 13: "invalid argument",
    MPI_ERR_UNKNOWN = 14: "unknown error",
    MPI_ERR_TRUNCATE = 15: "message truncated",
    MPI_ERR_OTHER = 16: "error of no other class",
    MPI_ERR_INTERN = 17: "internal error",
    MPI_ERR_PENDING = 18: "request still pending",
    MPI_ERR_IN_STATUS = 19: "the error is in a status",
    MPI_ERR_ACCESS = 20: "permission denied",
    MPI_ERR_AMODE = 21: "invalid file mode",
    MPI_ERR_ASSERT = 22: "invalid assertion",
    MPI_ERR_BAD_FILE = 23: "invalid file name",
    MPI_ERR_BASE = 24: "invalid base address",
    MPI_ERR_CONVERSION = 25: "data conversion failed",
    MPI_ERR_DISP = 26: "invalid displacement",
    MPI_ERR_DUP_DATAREP = 27: "data representation already defined",
    MPI_ERR_FILE_EXISTS = 28: "file exists",
    MPI_ERR_FILE_IN_USE = 29: "file in use",
    MPI_ERR_FILE = 30: "invalid file",
    MPI_ERR_INFO_KEY = 31: "invalid info key",
    MPI_ERR_INFO_NOKEY = 32: "no such info key",
    MPI_ERR_INFO_VALUE = 33: "invalid info value",
    MPI_ERR_INFO = 34: "invalid info object",
    MPI_ERR_IO = 35: "input or output failed",
    MPI_ERR_KEYVAL = 36: "invalid attribute key",
    MPI_ERR_LOCKTYPE = 37: "invalid lock type",
    MPI_ERR_NAME = 38: "unknown service name",
    MPI_ERR_NO_MEM = 39: "out of memory",
    MPI_ERR_NOT_SAME = 40: "arguments differ between ranks",
    MPI_ERR_NO_SPACE = 41: "no space left",
    MPI_ERR_NO_SUCH_FILE = 42: "no such file",
    MPI_ERR_PORT = 43: "invalid port name",
    MPI_ERR_QUOTA = 44: "quota exceeded",
    MPI_ERR_READ_ONLY = 45: "file is read-only",
    MPI_ERR_RMA_ATTACH = 46: "memory cannot be attached",
    MPI_ERR_RMA_CONFLICT = 47: "conflicting accesses to a window",
    MPI_ERR_RMA_RANGE = 48: "access outside the window",
    MPI_ERR_RMA_SHARED = 49: "memory cannot be shared",
    MPI_ERR_RMA_SYNC = 50: "one-sided calls wrongly synchronised",
    MPI_ERR_SERVICE = 51: "invalid service name",
    MPI_ERR_SIZE = 52: "invalid size",
    MPI_ERR_SPAWN = 53: "processes cannot be spawned",
    MPI_ERR_UNSUPPORTED_DATAREP = 54: "unsupported data representation",
    MPI_ERR_UNSUPPORTED_OPERATION = 55: "unsupported operation",
    MPI_ERR_WIN = 56: "invalid window",
    MPI_ERR_RMA_FLAVOR = 57: "wrong kind of window",
    MPI_ERR_PROC_ABORTED = 58: "a process has aborted",
    MPI_ERR_VALUE_TOO_LARGE = 59: "value too large to store",
    MPI_ERR_SESSION = 60: "invalid session",
    MPI_ERR_ERRHANDLER = 61: "invalid error handler",
    MPI_ERR_ABI = 62: "ABI error",
}

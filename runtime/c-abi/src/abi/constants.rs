//! The standard ABI's constants that the library itself uses. The predefined datatypes, the
//! operations and the error classes are tables in their own modules.

use super::*;

pub const MPI_VERSION: c_int = 5;
pub const MPI_SUBVERSION: c_int = 0;
pub const MPI_ABI_VERSION: c_int = 1;
pub const MPI_ABI_SUBVERSION: c_int = 0;

pub const MPI_COMM_NULL: MPI_Comm = Handle::predefined(256);
pub const MPI_COMM_WORLD: MPI_Comm = Handle::predefined(257);
pub const MPI_COMM_SELF: MPI_Comm = Handle::predefined(258);
pub const MPI_GROUP_NULL: MPI_Group = Handle::predefined(264);
pub const MPI_GROUP_EMPTY: MPI_Group = Handle::predefined(265);
pub const MPI_WIN_NULL: MPI_Win = Handle::predefined(272);
pub const MPI_MESSAGE_NULL: MPI_Message = Handle::predefined(296);
pub const MPI_MESSAGE_NO_PROC: MPI_Message = Handle::predefined(297);
pub const MPI_INFO_NULL: MPI_Info = Handle::predefined(304);
pub const MPI_INFO_ENV: MPI_Info = Handle::predefined(305);
pub const MPI_ERRHANDLER_NULL: MPI_Errhandler = Handle::predefined(320);
pub const MPI_ERRORS_ARE_FATAL: MPI_Errhandler = Handle::predefined(321);
pub const MPI_ERRORS_ABORT: MPI_Errhandler = Handle::predefined(322);
pub const MPI_ERRORS_RETURN: MPI_Errhandler = Handle::predefined(323);
pub const MPI_REQUEST_NULL: MPI_Request = Handle::predefined(384);
pub const MPI_OP_NULL: MPI_Op = Handle::predefined(32);
pub const MPI_DATATYPE_NULL: MPI_Datatype = Handle::predefined(512);

pub const MPI_IN_PLACE: Address = Address::constant(1);
pub const MPI_BUFFER_AUTOMATIC: Address = Address::constant(2);
pub const MPI_UNWEIGHTED: usize = 10;
pub const MPI_WEIGHTS_EMPTY: usize = 11;

pub const MPI_MAX_ERROR_STRING: usize = 512;
pub const MPI_MAX_INFO_KEY: usize = 256;
pub const MPI_MAX_INFO_VAL: usize = 1024;
pub const MPI_MAX_LIBRARY_VERSION_STRING: usize = 8192;
pub const MPI_MAX_OBJECT_NAME: usize = 128;
pub const MPI_MAX_PROCESSOR_NAME: usize = 256;

pub const MPI_SUCCESS: c_int = 0;
pub const MPI_ERR_LASTCODE: c_int = 16383;
pub const MPI_ANY_SOURCE: c_int = -1;
pub const MPI_ANY_TAG: c_int = -2;
pub const MPI_PROC_NULL: c_int = -3;
pub const MPI_UNDEFINED: c_int = -32766;

pub const MPI_THREAD_SINGLE: c_int = 0;
pub const MPI_THREAD_FUNNELED: c_int = 1024;
pub const MPI_THREAD_SERIALIZED: c_int = 2048;
pub const MPI_THREAD_MULTIPLE: c_int = 4096;

pub const MPI_ORDER_C: c_int = 12;
pub const MPI_ORDER_FORTRAN: c_int = 15;
pub const MPI_IDENT: c_int = 201;
pub const MPI_CONGRUENT: c_int = 202;
pub const MPI_SIMILAR: c_int = 203;
pub const MPI_UNEQUAL: c_int = 204;
pub const MPI_CART: c_int = 211;
pub const MPI_DIST_GRAPH: c_int = 213;
pub const MPI_COMM_TYPE_SHARED: c_int = 221;
pub const MPI_COMM_TYPE_HW_UNGUIDED: c_int = 222;
pub const MPI_COMM_TYPE_HW_GUIDED: c_int = 223;
pub const MPI_COMM_TYPE_RESOURCE_GUIDED: c_int = 224;

pub const MPI_LOCK_EXCLUSIVE: c_int = 301;
pub const MPI_LOCK_SHARED: c_int = 302;
pub const MPI_MODE_NOCHECK: c_int = 1024;
pub const MPI_MODE_NOPRECEDE: c_int = 2048;
pub const MPI_MODE_NOPUT: c_int = 4096;
pub const MPI_MODE_NOSTORE: c_int = 8192;
pub const MPI_MODE_NOSUCCEED: c_int = 16384;

pub const MPI_KEYVAL_INVALID: c_int = 0;
pub const MPI_TAG_UB: c_int = 501;
pub const MPI_IO: c_int = 502;
pub const MPI_HOST: c_int = 503;
pub const MPI_WTIME_IS_GLOBAL: c_int = 504;
pub const MPI_APPNUM: c_int = 505;
pub const MPI_LASTUSEDCODE: c_int = 506;
pub const MPI_UNIVERSE_SIZE: c_int = 507;

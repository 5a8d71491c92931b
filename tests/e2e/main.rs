//! End-to-end tests: the real programs, run as a user would run them.

mod support;

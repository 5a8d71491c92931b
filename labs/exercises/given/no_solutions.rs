//! Stands in for the folder of solutions once that has been deleted.

pub static SETS: &[&super::Answers] = &[];

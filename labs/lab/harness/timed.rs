//! Asking `mpi_bench` for times, and reading its answer.

use serde::Deserialize;

/// One row of `mpi_bench --format json`.
#[derive(Deserialize)]
pub struct Timed {
    pub benchmark: String,
    pub bytes: usize,
    /// The time of one call on the slowest rank.
    pub t_max_us: f64,
    pub mbytes_per_sec: Option<f64>,
    /// What an emulated link alone would allow.
    pub nominal_mbytes_per_sec: Option<f64>,
}

impl Timed {
    /// The program that prints such a row for each size.
    pub fn program(benchmarks: &str, sizes: &[usize]) -> String {
        let sizes: Vec<String> = sizes.iter().map(usize::to_string).collect();
        format!("mpi_bench {benchmarks} --sizes {} --format json", sizes.join(","))
    }
}

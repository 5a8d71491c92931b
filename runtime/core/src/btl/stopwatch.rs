//! A stopwatch that runs while any first connection is being made. The first lab reads it.

use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Stopwatch {
    unfinished: usize,
    running_since: Option<Instant>,
    total: Duration,
}

impl Stopwatch {
    pub fn connection_started(&mut self) {
        self.unfinished += 1;
        self.running_since.get_or_insert_with(Instant::now);
    }

    pub fn connection_made(&mut self) {
        self.unfinished -= 1;
        if let Some(since) = self.running_since.take_if(|_| self.unfinished == 0) {
            self.total += since.elapsed();
        }
    }

    pub fn total(&self) -> Duration {
        self.total
    }
}

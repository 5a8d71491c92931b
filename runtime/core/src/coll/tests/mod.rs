//! Every algorithm, in the simulator, against a serial result and against the cost it claims.

mod case;
mod checks;
mod costs;
mod decisions;
mod results;
mod rules;

use super::tuned::{COMPONENT, Tuned, forcing_param};
use super::{Algorithm, Kind};
use crate::Result;
use crate::mca::{Params, Setting, Source};

const MOST_RANKS: usize = 33;

fn tuned_with(settings: &[(&str, &str)]) -> Result<Tuned> {
    let typed = settings.iter().map(|(name, text)| Setting::new(name, text, Source::CommandLine));
    Tuned::new(&Params::check(&[&COMPONENT], typed.collect())?)
}

fn forcing(kind: Kind, algorithm: Algorithm, segment: usize) -> Tuned {
    let segment = segment.to_string();
    let mut settings = vec![
        ("coll_tuned_bcast_algorithm_segmentsize", segment.as_str()),
        ("coll_tuned_reduce_algorithm_segmentsize", segment.as_str()),
    ];
    settings.extend(forcing_param(kind).map(|param| (param.name, algorithm.name())));
    tuned_with(&settings).unwrap()
}

fn every_algorithm() -> impl Iterator<Item = (Kind, Algorithm)> {
    let of = |kind: Kind| kind.algorithms().iter().map(move |&(_, algorithm)| (kind, algorithm));
    Kind::ALL.into_iter().flat_map(of)
}

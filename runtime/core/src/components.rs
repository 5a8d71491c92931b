//! The list of every component, and so of every parameter. It sits above all the layers.

use crate::mca::{Component, Params};
use crate::rte::launch_params;
use crate::{Result, btl, coll, trace};

/// Every component of the runtime, from the top layer down.
pub fn components() -> Vec<&'static Component> {
    let mut all = vec![&trace::COMPONENT, &coll::tuned::COMPONENT, &btl::COMPONENT];
    all.extend(btl::BUILT_IN.iter().map(|btl| &btl.component));
    all.extend([&launch_params::PLM, &launch_params::OOB]);
    all
}

/// Reads and checks the parameters from all their sources, with `command_line` the strongest.
pub fn load_params(command_line: &[(String, String)]) -> Result<Params> {
    Params::check(&components(), crate::mca::gather_settings(command_line)?)
}

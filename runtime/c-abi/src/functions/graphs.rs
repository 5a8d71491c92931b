//! Distributed graph topologies.

use crate::abi::*;
use crate::boundary::{export, on_comm};
use crate::comm::Comm;
use crate::error::{Element, Result, fail, not_negative};
use crate::info::Info;
use crate::topology::{Edges, Topology};

export!(
    #[also(PMPI_Dist_graph_create_adjacent)]
    pub unsafe extern "C" fn MPI_Dist_graph_create_adjacent(
        comm_old: MPI_Comm,
        indegree: c_int,
        sources: In<c_int>,
        sourceweights: In<c_int>,
        outdegree: c_int,
        destinations: In<c_int>,
        destweights: In<c_int>,
        info: MPI_Info,
        _reorder: c_int,
        comm_dist_graph: Out<MPI_Comm>,
    ) -> c_int {
        on_comm(CALL, comm_old, |comm| {
            let place = comm_dist_graph.place("comm_dist_graph")?;
            Info::check_hints(info)?;
            let sources = read(
                comm,
                ["indegree", "sources", "sourceweights"],
                indegree,
                sources,
                sourceweights,
            )?;
            let destinations = read(
                comm,
                ["outdegree", "destinations", "destweights"],
                outdegree,
                destinations,
                destweights,
            )?;
            place.set(comm.child(
                Some(comm.core.dup(CALL)?),
                Some(Topology::Graph { sources, destinations }),
            )?);
            Ok(())
        })
    }

    #[also(PMPI_Dist_graph_neighbors)]
    pub unsafe extern "C" fn MPI_Dist_graph_neighbors(
        comm: MPI_Comm,
        maxindegree: c_int,
        sources: Out<c_int>,
        sourceweights: Out<c_int>,
        maxoutdegree: c_int,
        destinations: Out<c_int>,
        destweights: Out<c_int>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let (inward, outward) = graph_of(comm)?;
            write(
                inward,
                ["maxindegree", "sources", "sourceweights"],
                maxindegree,
                sources,
                sourceweights,
            )?;
            write(
                outward,
                ["maxoutdegree", "destinations", "destweights"],
                maxoutdegree,
                destinations,
                destweights,
            )
        })
    }

    #[also(PMPI_Dist_graph_neighbors_count)]
    pub unsafe extern "C" fn MPI_Dist_graph_neighbors_count(
        comm: MPI_Comm,
        indegree: Out<c_int>,
        outdegree: Out<c_int>,
        weighted: Out<c_int>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let (inward, outward) = graph_of(comm)?;
            indegree.set("indegree", inward.ranks.len() as c_int)?;
            outdegree.set("outdegree", outward.ranks.len() as c_int)?;
            weighted.set("weighted", inward.weights.is_some().into())
        })
    }
);

fn graph_of(comm: &Comm) -> Result<(&Edges, &Edges)> {
    match &comm.topology {
        Some(Topology::Graph { sources, destinations }) => Ok((sources, destinations)),
        _ => Err(fail!(MPI_ERR_TOPOLOGY, "comm has no distributed graph topology")),
    }
}

/// `names` are those of the three arguments that follow.
fn read(
    comm: &Comm,
    names: [&'static str; 3],
    degree: c_int,
    ranks: In<c_int>,
    weights: In<c_int>,
) -> Result<Edges> {
    let degree = not_negative(MPI_ERR_ARG, names[0], degree)?;
    let ranks = ranks.array(names[1], degree)?.to_vec();
    let weights = (weights.address() != MPI_UNWEIGHTED)
        .then(|| weights.array(names[2], degree))
        .transpose()?;
    for (index, &rank) in ranks.iter().enumerate() {
        comm.member(MPI_ERR_RANK, Element(names[1], index), rank)?;
        not_negative(
            MPI_ERR_ARG,
            Element(names[2], index),
            weights.map_or(0, |weights| weights[index]),
        )?;
    }
    Ok(Edges { ranks, weights: weights.map(<[_]>::to_vec) })
}

fn write(
    edges: &Edges,
    names: [&str; 3],
    room: c_int,
    ranks: Out<c_int>,
    weights: Out<c_int>,
) -> Result<()> {
    let room = not_negative(MPI_ERR_ARG, names[0], room)?;
    ranks.fill(names[1], room, &edges.ranks)?;
    match &edges.weights {
        Some(values) if ![MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY].contains(&weights.address()) => {
            weights.fill(names[2], room, values)
        }
        _ => Ok(()),
    }
}

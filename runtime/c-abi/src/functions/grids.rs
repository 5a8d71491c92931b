//! Cartesian topologies.

use crate::abi::*;
use crate::boundary::{export, on_comm, while_running};
use crate::comm::Comm;
use crate::error::{Element, Result, fail, not_negative, require};
use crate::topology::{Dimension, Grid, Topology, balanced_factors};

export!(
    #[also(PMPI_Dims_create)]
    pub unsafe extern "C" fn MPI_Dims_create(
        nnodes: c_int,
        ndims: c_int,
        dims: Out<c_int>,
    ) -> c_int {
        while_running(CALL, || {
            require!(nnodes > 0, MPI_ERR_ARG, "nnodes is {nnodes}, and must be at least 1");
            let dims = dims.array("dims", not_negative(MPI_ERR_DIMS, "ndims", ndims)?)?;
            let given = dims
                .iter()
                .enumerate()
                .map(|(at, dim)| not_negative(MPI_ERR_DIMS, Element("dims", at), dim.get()));
            let given = given.collect::<Result<Vec<_>>>()?;
            let (nodes, fixed) = (
                nnodes as usize,
                given.iter().fold(1, |product, &dim| dim.max(1).saturating_mul(product)),
            );
            let open: Vec<_> = dims.iter().filter(|dim| dim.get() == 0).collect();
            let factors = nodes
                .is_multiple_of(fixed)
                .then(|| balanced_factors(nodes / fixed, open.len()))
                .flatten();
            let factors = factors.ok_or_else(|| fail!(MPI_ERR_DIMS, "dims is {given:?}, which no grid of {nnodes} nodes has; set those to be chosen to 0"))?;
            open.iter().zip(factors).for_each(|(dim, factor)| dim.set(factor as c_int));
            Ok(())
        })
    }

    #[also(PMPI_Cart_create)]
    pub unsafe extern "C" fn MPI_Cart_create(
        comm_old: MPI_Comm,
        ndims: c_int,
        dims: In<c_int>,
        periods: In<c_int>,
        _reorder: c_int,
        comm_cart: Out<MPI_Comm>,
    ) -> c_int {
        on_comm(CALL, comm_old, |comm| {
            let (place, ndims) =
                (comm_cart.place("comm_cart")?, not_negative(MPI_ERR_DIMS, "ndims", ndims)?);
            let (dims, periods) = (dims.array("dims", ndims)?, periods.array("periods", ndims)?);
            require!(
                dims.iter().all(|&dim| dim > 0),
                MPI_ERR_DIMS,
                "dims is {dims:?}, and each must be at least 1"
            );
            let (nodes, size) = (
                dims.iter().fold(1, |product, &dim| (dim as usize).saturating_mul(product)),
                comm.size(),
            );
            require!(
                nodes <= size,
                MPI_ERR_ARG,
                "dims is {dims:?}, a grid of {nodes} ranks, but comm_old has only {size}"
            );
            let dimension = |(&length, &period): (&c_int, &c_int)| Dimension {
                length: length as usize,
                is_periodic: period != 0,
            };
            let grid = Grid(dims.iter().zip(periods).map(dimension).collect());
            let core = comm.core.split(CALL, (comm.rank() < nodes).then_some(0), 0)?;
            place.set(comm.child(core, Some(Topology::Cartesian(grid)))?);
            Ok(())
        })
    }

    #[also(PMPI_Cart_coords)]
    pub unsafe extern "C" fn MPI_Cart_coords(
        comm: MPI_Comm,
        rank: c_int,
        maxdims: c_int,
        coords: Out<c_int>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let coordinates =
                grid_of(comm)?.coordinates(comm.member(MPI_ERR_RANK, "rank", rank)?);
            write(coords, "coords", maxdims, coordinates)
        })
    }

    #[also(PMPI_Cart_rank)]
    pub unsafe extern "C" fn MPI_Cart_rank(
        comm: MPI_Comm,
        coords: In<c_int>,
        rank: Out<c_int>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let grid = grid_of(comm)?;
            let coords = coords.array("coords", grid.0.len())?;
            let wrap = |(at, dimension): (usize, &Dimension)| {
                let (given, last) = (coords[at], dimension.length - 1);
                dimension.wrap(given.into()).ok_or_else(|| {
                    fail!(
                        MPI_ERR_ARG,
                        "coords[{at}] is {given}, but that dimension runs from 0 to {last}"
                    )
                })
            };
            let coordinates = grid.0.iter().enumerate().map(wrap).collect::<Result<Vec<_>>>()?;
            rank.set("rank", grid.rank(&coordinates) as c_int)
        })
    }

    #[also(PMPI_Cart_shift)]
    pub unsafe extern "C" fn MPI_Cart_shift(
        comm: MPI_Comm,
        direction: c_int,
        disp: c_int,
        rank_source: Out<c_int>,
        rank_dest: Out<c_int>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let grid = grid_of(comm)?;
            let ndims = grid.0.len();
            require!(
                (direction as usize) < ndims,
                MPI_ERR_DIMS,
                "direction is {direction}, but the grid has {ndims} dimensions, counted from 0"
            );
            let neighbour = |steps| {
                grid.neighbour(comm.rank(), direction as usize, steps)
                    .map_or(MPI_PROC_NULL, |rank| rank as c_int)
            };
            rank_source.set("rank_source", neighbour(-i64::from(disp)))?;
            rank_dest.set("rank_dest", neighbour(disp.into()))
        })
    }

    /// The rank in a subgrid's corner serves as its color.
    #[also(PMPI_Cart_sub)]
    pub unsafe extern "C" fn MPI_Cart_sub(
        comm: MPI_Comm,
        remain_dims: In<c_int>,
        newcomm: Out<MPI_Comm>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let (place, grid) = (newcomm.place("newcomm")?, grid_of(comm)?);
            let remains = remain_dims.array("remain_dims", grid.0.len())?;
            let (mut corner, mut kept) = (grid.coordinates(comm.rank()), Vec::new());
            for at in (0..remains.len()).filter(|&at| remains[at] != 0) {
                corner[at] = 0;
                kept.push(grid.0[at]);
            }
            let core = comm.core.split(CALL, Some(grid.rank(&corner) as u32), 0)?;
            place.set(comm.child(core, Some(Topology::Cartesian(Grid(kept))))?);
            Ok(())
        })
    }

    #[also(PMPI_Cart_get)]
    pub unsafe extern "C" fn MPI_Cart_get(
        comm: MPI_Comm,
        maxdims: c_int,
        dims: Out<c_int>,
        periods: Out<c_int>,
        coords: Out<c_int>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let grid = grid_of(comm)?;
            write(dims, "dims", maxdims, grid.0.iter().map(|dimension| dimension.length))?;
            write(
                periods,
                "periods",
                maxdims,
                grid.0.iter().map(|dimension| dimension.is_periodic.into()),
            )?;
            write(coords, "coords", maxdims, grid.coordinates(comm.rank()))
        })
    }

    #[also(PMPI_Cartdim_get)]
    pub unsafe extern "C" fn MPI_Cartdim_get(comm: MPI_Comm, ndims: Out<c_int>) -> c_int {
        on_comm(CALL, comm, |comm| ndims.set("ndims", grid_of(comm)?.0.len() as c_int))
    }

    #[also(PMPI_Topo_test)]
    pub unsafe extern "C" fn MPI_Topo_test(comm: MPI_Comm, status: Out<c_int>) -> c_int {
        on_comm(CALL, comm, |comm| {
            let kind = match comm.topology {
                Some(Topology::Cartesian(_)) => MPI_CART,
                Some(Topology::Graph { .. }) => MPI_DIST_GRAPH,
                None => MPI_UNDEFINED,
            };
            status.set("status", kind)
        })
    }
);

fn grid_of(comm: &Comm) -> Result<&Grid> {
    match &comm.topology {
        Some(Topology::Cartesian(grid)) => Ok(grid),
        _ => Err(fail!(
            MPI_ERR_TOPOLOGY,
            "comm has no Cartesian topology; use the one that MPI_Cart_create gave"
        )),
    }
}

fn write(
    array: Out<c_int>,
    name: &str,
    maxdims: c_int,
    values: impl IntoIterator<Item = usize>,
) -> Result<()> {
    let values: Vec<c_int> = values.into_iter().map(|value| value as c_int).collect();
    array.fill(name, not_negative(MPI_ERR_ARG, "maxdims", maxdims)?, &values)
}

//! A program's own collective algorithms on the real runtime, careless ones included.

use glassmpi::coll::plug_in::{Bcast, Peers};
use glassmpi::mca::{Params, Setting, Source};
use glassmpi::rte::run_as_threads;
use glassmpi::{Error, PlugIns, Rank, Result, World};

use crate::TIME_LIMIT;

/// Above every eager limit, so that the data moves only once both ends have started.
const LONG: usize = 1 << 20;

fn run(bcast: Option<Bcast>, program: fn(&World) -> Result<()>) -> Result<(), String> {
    let forced = Setting::new("coll_tuned_bcast_algorithm", "mine", Source::CommandLine);
    let params = Params::check(&glassmpi::components(), vec![forced]).unwrap();
    let mut plug_ins = PlugIns::default();
    plug_ins.algorithms.bcast = bcast;
    let rank = move |job| {
        let world = World::with_plug_ins(job, &plug_ins);
        program(&world).unwrap();
        world.finalize().unwrap();
    };
    run_as_threads(2, &params, TIME_LIMIT, rank).map(drop)
}

/// The root's byte plus one, which shows that no built-in algorithm ran.
async fn off_by_one(comm: Peers<'_>, buffer: &mut [u8], root: Rank) -> Result<()> {
    if comm.rank() == root {
        return comm.send(&vec![buffer[0] + 1; buffer.len()], 1 - root).await;
    }
    comm.recv(buffer, root).await
}

#[test]
fn one_plug_in_serves_blocking_and_non_blocking_calls() {
    let bcast: Bcast = |comm, buffer, root| Box::pin(off_by_one(comm, buffer, root));
    let outcome = run(Some(bcast), |world| {
        let mut buffer = vec![5_u8; LONG];
        world.bcast(&mut buffer, 0)?;
        assert!(buffer == vec![5 + world.rank() as u8; LONG]);
        world.scope(|scope| scope.ibcast(&mut buffer, 1)?.wait().map(drop))?;
        assert!(buffer == vec![7 - world.rank() as u8; LONG]);
        Ok(())
    });
    assert_eq!(outcome, Ok(()));
}

/// Forgets a send and a receive, and reuses both buffers before any data can have moved.
async fn forgetful(comm: Peers<'_>, buffer: &mut [u8], _root: Rank) -> Result<()> {
    let mut scratch = vec![1; LONG];
    if comm.rank() == 0 {
        std::mem::forget(comm.send(&scratch, 1));
        scratch.fill(2);
        std::mem::forget(comm.recv(&mut scratch, 1));
        comm.send(&[], 1).await?;
        comm.recv(&mut [], 1).await?;
    } else {
        let long = comm.recv(buffer, 0);
        comm.recv(&mut [], 0).await?;
        long.await?;
        comm.send(&scratch, 0).await?;
        return comm.send(&[], 0).await;
    }
    buffer.copy_from_slice(&scratch);
    Ok(())
}

#[test]
fn a_forgotten_transfer_touches_none_of_the_plug_ins_buffers() {
    let bcast: Bcast = |comm, buffer, root| Box::pin(forgetful(comm, buffer, root));
    let outcome = run(Some(bcast), |world| {
        let mut buffer = vec![0_u8; LONG];
        world.bcast(&mut buffer, 0)?;
        assert!(buffer == vec![2 - world.rank() as u8; LONG]);
        Ok(())
    });
    assert_eq!(outcome, Ok(()));
}

#[test]
fn a_rank_that_does_not_exist_is_an_error() {
    let outcome = run(Some(|comm, buffer, _| Box::pin(comm.send(buffer, 2))), |world| {
        assert_eq!(world.bcast(&mut [0_u8], 0), Err(Error::InvalidRank { rank: 2, size: 2 }));
        Ok(())
    });
    assert_eq!(outcome, Ok(()));
}

#[test]
fn forcing_a_plug_in_that_is_not_there_fails_at_start_up() {
    let complaint = run(None, |_| Ok(())).unwrap_err();
    assert!(complaint.contains("brings no bcast of its own"), "{complaint}");
}

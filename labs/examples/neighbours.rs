//! A first program: each rank tells its right-hand neighbour a number, and then all add theirs up.

// ANCHOR: program
use glassmpi::Op;

fn main() -> glassmpi::Result<()> {
    let world = glassmpi::init()?;
    let (rank, size) = (world.rank(), world.size());
    let (right, left) = ((rank + 1) % size, (rank + size - 1) % size);

    let mut heard = [0_usize];
    world.sendrecv(&[rank * rank], right, 0, &mut heard, left, 0)?;
    println!("rank {rank} of {size} heard {} from rank {left}", heard[0]);

    let mut total = [0];
    world.allreduce(&heard, &mut total, &Op::sum())?;
    if rank == 0 {
        println!("the squares add up to {}", total[0]);
    }
    world.finalize()
}
// ANCHOR_END: program

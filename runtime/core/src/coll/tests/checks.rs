//! Calls whose buffers do not fit are refused, with the values that show it.

use crate::coll::Collective::*;
use crate::coll::{Blocks, Collective, Reduction, SendBlocks};

#[track_caller]
fn refused(call: Collective<'_>, expected: &str) {
    let complaint = call.check(1, 2).unwrap_err().to_string();
    assert!(complaint.contains(expected), "{complaint}");
}

fn halves(bytes: &mut [u8]) -> Blocks<'_> {
    Blocks::even(bytes, 2).unwrap()
}

#[test]
fn blocks_must_fit_the_communicator_and_each_other() {
    let (four, eight) = (Some(&[0; 4][..]), &mut [0; 8]);
    refused(Bcast { buffer: eight, root: 2 }, "root 2 does not exist");
    refused(Gather { send: four, recv: None, root: 1 }, "gather on rank 1: the root needs");
    refused(Gather { send: None, recv: None, root: 0 }, "only the root, rank 0, may work in place");
    refused(Scatterv { send: None, recv: None, root: 0 }, "only the root");
    refused(Allgather { send: Some(&[0; 3]), recv: halves(eight) }, "has 3 bytes, but");
    refused(Allgather { send: None, recv: Blocks::even(eight, 4).unwrap() }, "4 blocks were given");
    let uneven = Blocks::placed(eight, vec![0..1, 1..8]).unwrap();
    refused(Alltoall { send: None, recv: uneven }, "use alltoallv");
    let send = SendBlocks::even(&[0; 6], 2).ok();
    refused(Alltoall { send, recv: halves(eight) }, "call for 4");
}

#[test]
fn vectors_must_fit_each_other_and_the_operation() {
    let op = &Reduction::builtin("sum", u32::wrapping_add);
    let (four, recv) = (Some(&[0; 4][..]), &mut [0; 8]);
    refused(Allreduce { send: four, recv, op }, "receive buffer has 8 bytes");
    refused(Scan { send: None, recv: &mut [0; 6], op }, "6 bytes are not a whole number of 4-byte");
    refused(Reduce { send: None, recv, op, root: 0 }, "only the root");
    refused(ReduceScatter { send: None, recv, lengths: &[8], op }, "1 blocks were given for 2");
    refused(ReduceScatter { send: None, recv, lengths: &[4, 8], op }, "call for 12");
    refused(ReduceScatter { send: four, recv, lengths: &[0, 4], op }, "receive buffer has 8");
    refused(ReduceScatter { send: None, recv, lengths: &[usize::MAX - 3, 12], op }, "input has 8");
}

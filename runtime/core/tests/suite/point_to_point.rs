//! Sends, receives and probes.

use glassmpi::{ANY_SOURCE, ANY_TAG, Error, wait_all};

use crate::{LENGTHS, Setup, pattern};

pub fn every_length_arrives_intact(setup: Setup) {
    setup.run(2, |world| {
        let (rank, other) = (world.rank(), 1 - world.rank());
        for len in LENGTHS {
            let mut buffer = vec![0xee; len + 3];
            for sender in [0, 1] {
                if rank == sender {
                    world.send(&pattern(len, len), other, 7)?;
                } else {
                    let status = world.recv(&mut buffer, other, 7)?;
                    assert_eq!((status.source, status.tag, status.bytes), (other, 7, len));
                    assert!(buffer == [pattern(len, len), vec![0xee; 3]].concat(), "{len} bytes");
                }
            }
            for peer in [other, rank] {
                world.sendrecv(&pattern(rank, len), peer, 8, &mut buffer, peer, 8)?;
                assert!(buffer[..len] == pattern(peer, len), "{len} bytes from {peer}");
            }
        }
        Ok(())
    });
}

pub fn messages_keep_their_order_across_protocols(setup: Setup) {
    setup.run(2, |world| {
        let lengths = (0..600).map(|nth| if nth % 50 == 3 { 100_000 } else { nth * 7 });
        let messages = lengths.enumerate().map(|(nth, len)| (nth as i32 % 3, pattern(nth, len)));
        if world.rank() == 0 {
            let sends = messages.map(|(tag, data)| world.isend(data, 1, tag).unwrap());
            return wait_all(sends).map(drop);
        }
        for (tag, data) in messages {
            let (received, status) = world.recv_vec::<u8>(ANY_SOURCE, ANY_TAG)?;
            assert!(status.tag == tag && received == data, "{status:?}");
        }
        Ok(())
    });
}

pub fn wildcards_and_probes_say_what_came(setup: Setup) {
    setup.run(4, |world| {
        let rank = world.rank();
        assert_eq!(world.iprobe(ANY_SOURCE, 99)?, None);
        if rank > 0 {
            return world.send(&vec![rank as u32; rank * 3000], 0, rank as i32 + 10);
        }
        while world.iprobe(3, ANY_TAG)?.is_none() {
            std::thread::yield_now();
        }
        assert_eq!(world.probe(ANY_SOURCE, 12)?.source, 2);
        let mut senders = Vec::new();
        for _ in 1..4 {
            let status = world.probe(ANY_SOURCE, ANY_TAG)?;
            let mut data = vec![0u32; status.count::<u32>()];
            assert_eq!(world.recv(&mut data, status.source, ANY_TAG)?, status);
            assert_eq!(data, vec![status.source as u32; status.source * 3000]);
            senders.push((status.source, status.tag));
        }
        senders.sort();
        assert_eq!(senders, [(1, 11), (2, 12), (3, 13)]);
        Ok(())
    });
}

pub fn a_synchronous_send_waits_for_its_receive(setup: Setup) {
    setup.run(2, |world| {
        for data in [vec![], vec![5u8]] {
            if world.rank() == 0 {
                let send = world.issend(data.clone(), 1, 0)?;
                world.recv::<u8>(&mut [], 1, 1)?;
                assert!(!send.test(), "the receiver has only probed");
                world.ssend::<u8>(&[], 1, 2)?;
                send.wait()?;
            } else {
                world.probe(0, 0)?;
                world.send::<u8>(&[], 0, 1)?;
                world.recv::<u8>(&mut [], 0, 2)?;
                assert_eq!(world.recv_vec::<u8>(0, 0)?.0, data);
            }
        }
        Ok(())
    });
}

pub fn a_truncated_receive_is_an_error_and_the_sender_goes_on(setup: Setup) {
    setup.run(2, |world| {
        for (sent, capacity) in [(10, 4), (200_000, 0), (200_000, 150_000)] {
            if world.rank() == 0 {
                world.send(&pattern(1, sent), 1, 3)?;
                continue;
            }
            let mut buffer = vec![0u8; sent];
            let error = world.recv(&mut buffer[..capacity], 0, 3).unwrap_err();
            assert_eq!(error, Error::Truncated { sender: 0, tag: 3, sent, capacity });
            assert!(buffer == [pattern(1, capacity), vec![0; sent - capacity]].concat());
        }
        Ok(())
    });
}

pub fn a_sender_without_credit_still_gets_through(setup: Setup) {
    setup.run_with("pml_eager_credit=16k mpi_check=basic", 2, |world| {
        if world.rank() == 0 {
            let sends: Vec<_> =
                (0..200).map(|nth| world.isend(pattern(nth, 500), 1, 0).unwrap()).collect();
            world.ssend::<u8>(&[], 1, 1)?;
            let gone = sends.iter().filter(|send| send.test()).count();
            assert!((1..=16).contains(&gone), "{gone} messages of 500 bytes on 8 KiB of credit");
            world.send::<u8>(&[], 1, 2)?;
            return wait_all(sends).map(drop);
        }
        world.recv::<u8>(&mut [], 0, 1)?;
        world.recv::<u8>(&mut [], 0, 2)?;
        for nth in 0..200 {
            assert_eq!(world.recv_vec::<u8>(0, 0)?.0, pattern(nth, 500));
        }
        Ok(())
    });
}

pub fn allocated_memory_can_be_sent_again_and_again(setup: Setup) {
    setup.run(2, |world| {
        let (rank, other, len) = (world.rank(), 1 - world.rank(), 200_000);
        assert!(world.alloc::<u64>(0)?.is_empty());
        for allocation in 0..3 {
            let (mut data, mut buffer) = (world.alloc::<u8>(len)?, world.alloc::<u8>(len)?);
            for round in [allocation * 10, allocation * 10 + 5] {
                data.copy_from_slice(&pattern(round + rank, len));
                world.sendrecv(&data, other, 0, &mut buffer, other, 0)?;
                assert!(*buffer == pattern(round + other, len));
            }
        }
        Ok(())
    });
}

#[test]
fn bad_arguments_are_errors_with_their_values() {
    crate::SM.run(2, |world| {
        let no_rank = Err(Error::InvalidRank { rank: 2, size: 2 });
        assert_eq!(world.send(&[1], 2, 0), no_rank);
        assert_eq!(world.recv(&mut [1], 2, 0).map(drop), no_rank);
        assert_eq!(world.probe(2, 0).map(drop), no_rank);
        assert_eq!(world.send(&[1], 0, -5), Err(Error::InvalidTag { tag: -5 }));
        assert_eq!(world.irecv(vec![1], 0, -1).map(drop), Err(Error::InvalidTag { tag: -1 }));
        assert_eq!(world.bcast(&mut [1], 9), Err(Error::InvalidRoot { root: 9, size: 2 }));
        let uneven = world.allgather(&[1u16], &mut [0; 3]).unwrap_err().to_string();
        assert!(uneven.contains("3 elements cannot be cut into 2"), "{uneven}");
        Ok(())
    });
}

#[test]
fn a_rank_that_cannot_be_reached_ends_the_job_with_every_reason() {
    let failure =
        |settings, size| Setup { btl: "", settings }.try_run("", size, |_| Ok(())).unwrap_err();
    let no_way_out = failure("btl=self", 2);
    for part in [
        "cannot reach rank",
        "reaches only this process",
        "left out by btl=self",
        "try: --mca btl self,sm",
    ] {
        assert!(no_way_out.contains(part), "{no_way_out}");
    }
    assert!(failure("btl=sm,tcp", 1).contains("cannot reach itself"));
}

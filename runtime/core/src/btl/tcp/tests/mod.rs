//! Tests of `tcp` on loopback.

mod interfaces;
mod strangers;
mod stream;
mod two_hosts;

use super::COMPONENT;
use crate::Error;
use crate::btl::conformance::{self, End, Setup, noise};
use crate::btl::{Access, Offer, Rest};

fn setup() -> Setup {
    Setup::of(&COMPONENT)
}

/// Exchanges a frame with the other of two ranks, and gives that rank.
fn connect(end: &mut End) -> usize {
    let peer = 1 - end.job.rank;
    end.send(peer, b"hello", false);
    assert_eq!(end.receive(), (peer, b"hello".to_vec()));
    peer
}

fn first_error(end: &mut End) -> Error {
    std::iter::repeat_with(|| end.step()).find_map(Result::err).unwrap()
}

/// Closes this rank's BTL, by swapping it for one that nobody knows.
fn close(end: &mut End) {
    let Ok(crate::btl::Opened::Ready(unknown)) = super::open(&end.job) else { panic!() };
    end.btl = unknown;
}

#[test]
fn it_keeps_every_promise_of_a_btl() {
    conformance::check(setup());
}

#[test]
fn calls_that_cross_settle_on_one_connection() {
    for _ in 0..20 {
        setup().run(2, |end| {
            assert_eq!(end.offer(1 - end.job.rank, b"first", false), Ok(Offer::Full));
            end.job.launcher.barrier().unwrap();
            connect(end);
            end.finish();
        });
    }
}

#[test]
fn a_burst_is_held_after_its_first_frame_until_something_flushes_it() {
    setup().run(2, |end| {
        let peer = connect(end);
        let flushes: [fn(&mut End); 3] = [
            |end| drop(end.btl.poll(&mut end.sink)),
            |end| drop(end.btl.arm()),
            |end| end.send(1 - end.job.rank, b"urgent", false),
        ];
        for flush in flushes {
            end.send(peer, b"first", true);
            assert!(!end.btl.has_unsent());
            end.send(peer, b"second", true);
            assert!(end.btl.has_unsent());
            flush(end);
            assert!(!end.btl.has_unsent());
        }
        end.step_until(|end| end.sink.frames.len() == 7);
        end.finish();
    });
}

#[test]
fn a_satisfied_sink_gets_one_frame_a_poll_and_may_not_sleep_on_the_rest() {
    setup().run(2, |end| {
        let peer = connect(end);
        end.job.launcher.barrier().unwrap();
        (0..40).for_each(|index| end.send(peer, &[index], index < 39));
        end.finish();
        end.sink.is_modest = true;
        for index in 0..39 {
            assert_eq!(end.receive().1, [index]);
            assert!(end.sink.frames.is_empty());
            assert!(index == 0 || end.btl.arm() == Ok(Rest::NotNow));
        }
        end.finish();
    });
}

#[test]
fn closing_loses_no_frame_and_is_reported_once() {
    setup()
        .run(2, |end| {
            let peer = connect(end);
            let filler = noise(0, 50_000);
            if end.job.rank == 0 {
                let sent =
                    (0..).take_while(|_| end.offer(peer, &filler, false) == Ok(Offer::Accepted));
                let sent = sent.count();
                end.job.launcher.barrier().unwrap();
                close(end);
                return sent;
            }
            end.job.launcher.barrier().unwrap();
            end.send(peer, b"never read, which makes a plain close reset the connection", false);
            let error = first_error(end);
            assert!(matches!(error, Error::Transport { lost: Some(0), .. }), "{error}");
            assert_eq!(end.offer(peer, b"to nobody", false), Ok(Offer::Accepted));
            assert_eq!(end.btl.poll(&mut end.sink), Ok(false));
            end.sink.frames.iter().filter(|(_, bytes)| *bytes == filler).count()
        })
        .windows(2)
        .for_each(|counts| assert_eq!(counts[0], counts[1]));
}

#[test]
fn calling_a_rank_that_has_gone_names_it_and_the_address() {
    setup().run(2, |end| {
        if end.job.rank == 1 {
            close(end);
        }
        end.job.launcher.barrier().unwrap();
        if end.job.rank == 0 {
            let error = end.offer(1, b"anyone?", false).err().unwrap_or_else(|| first_error(end));
            assert!(error.to_string().contains("connection to rank 1 on "), "{error}");
            assert!(error.to_string().contains("127.0.0.1:"), "{error}");
        }
    });
}

#[test]
fn a_put_that_overruns_its_destination_is_an_error_and_writes_nothing() {
    setup().run(2, |end| {
        let peer = connect(end);
        let mut buffer = vec![end.job.rank as u8; 101];
        if end.job.rank == 0 {
            let transfer = end.pair_up(peer, &mut buffer, Access::Source);
            end.receive(); // Until then, the error might meet the peer while it is pairing up.
            // SAFETY: the source outlives the put, and the destination is protected by its owner.
            unsafe { end.btl.rdma().unwrap().put(transfer) }.unwrap();
        } else {
            end.pair_up(peer, &mut buffer[..100], Access::Destination);
            end.send(peer, b"paired", false);
            let error = first_error(end).to_string();
            assert!(error.contains("a transfer of 101 bytes at offset 0"), "{error}");
            assert_eq!(buffer, [1; 101]);
        }
        end.finish();
    });
}

//! Frames and transfers through the whole BTL.

use super::super::endpoint::State;
use super::*;
use crate::Error;
use crate::btl::conformance::{self, Setup};
use crate::btl::{Access, MAX_HEADER, Rdma, Region, Registered, Transfer};
use crate::trace::{Call, Layer, Origin};

fn register(end: &mut End, region: Region, access: Access) -> Registered {
    let peer = 1 - end.btl.job.rank;
    // SAFETY: each test keeps its buffers until its transfers have ended.
    Registered { region, key: unsafe { end.btl.register(peer, region, access) }.unwrap() }
}

/// Starts a put of `data` from rank 0 into `target` on rank 1.
fn start_put(ends: &mut [End; 2], data: &[u8], target: &mut [u8], cause: Cause) -> Transfer {
    let local = register(&mut ends[0], Region::of(data), Access::Source);
    let remote = register(&mut ends[1], Region::of_mut(target), Access::Destination);
    let transfer = Transfer { peer: 1, local, remote, token: 7, cause };
    // SAFETY: as in `register`.
    unsafe { ends[0].btl.put(transfer) }.unwrap();
    transfer
}

#[test]
fn it_keeps_every_promise_of_a_btl() {
    let settings = match params(&[]).get(&PROVIDER) {
        Provider::Soft => &[("btl_openib_provider", "soft")],
        Provider::Hardware => &[("btl_openib_provider", "hardware")],
    };
    conformance::check(Setup { settings, ..Setup::of(&component::OPENIB) });
}

#[test]
fn every_rank_floods_every_rank_at_once_and_sleeps_when_it_must() {
    const RANKS: usize = 4;
    const FRAMES: usize = 60;
    let frame = |from: Rank, number: usize| {
        pattern([0, 1, 100, 4097, 12 * 1024 + MAX_HEADER][number % 5], from + number)
    };
    for (credits, work_requests) in [("auto", "auto"), ("1", "1"), ("5", "2")] {
        let settings =
            [("btl_openib_credits", credits), ("btl_openib_work_requests", work_requests)];
        with_jobs(RANKS, &settings, move |job| {
            let mut end = End::open(&job);
            end.meet(&job.launcher.exchange(card_of(&end.btl)).unwrap());
            let mut sent = [0; RANKS];
            loop {
                for (peer, sent) in sent.iter_mut().enumerate() {
                    while *sent < FRAMES
                        && end.offer(peer, &frame(job.rank, *sent)) == Offer::Accepted
                    {
                        *sent += 1;
                    }
                }
                let has_all = end.inbox.frames.len() == RANKS * FRAMES;
                if has_all && sent == [FRAMES; RANKS] && !end.btl.has_unsent() {
                    break;
                }
                end.step();
            }
            job.launcher.barrier().unwrap();
            for peer in 0..RANKS {
                let from_peer = end.inbox.frames.iter().filter(|(from, _)| *from == peer);
                let expected = (0..FRAMES).map(|number| frame(peer, number));
                assert!(from_peer.map(|(_, bytes)| bytes.clone()).eq(expected));
            }
        });
    }
}

#[test]
fn frames_wait_in_the_endpoint_for_the_connection_and_outside_it_for_credits() {
    let mut ends = pair(&[("btl_openib_credits", "4")]);
    assert!(ends.iter().flat_map(|end| &end.btl.endpoints).all(|to| to.state == State::Closed));
    let offers = [0, 1, 2, 3, 4].map(|number| ends[0].offer(1, &[number]) == Offer::Accepted);
    assert_eq!(offers, [true, true, true, true, false]);
    assert_eq!(ends[0].btl.endpoints[1].pending.len(), 4);
    assert!(ends[0].btl.has_unsent());
    let busy = Duration::from_millis(5);
    std::thread::sleep(busy);

    run(&mut ends, |ends| ends[0].btl.endpoints[1].credits == 4 && !ends[0].btl.has_unsent());
    assert_eq!(ends[1].inbox.frames, [0, 1, 2, 3].map(|number| (0, vec![number])));
    assert_eq!(ends[0].btl.endpoints[0].state, State::Closed);
    assert!(ends[0].btl.time_connecting() >= busy);
    assert_eq!(ends[1].btl.time_connecting(), Duration::ZERO);
}

/// Otherwise every blocking send would wake the progress thread.
#[test]
fn a_posted_frame_needs_no_more_polls_of_its_sender() {
    let [mut sender, mut receiver] = connected(&[]);
    assert_eq!(sender.offer(1, b"alone"), Offer::Accepted);
    assert!(!sender.btl.has_unsent());
    while receiver.inbox.frames.len() < 2 {
        receiver.step();
    }
}

#[test]
fn the_handshake_survives_the_loss_of_any_of_its_datagrams() {
    // The request and the acknowledgement go to rank 1, and the reply to rank 0.
    for (loser, to_skip) in [(1, 0), (0, 0), (1, 1)] {
        let mut ends = pair(&[]);
        assert_eq!(ends[0].offer(1, b"there"), Offer::Accepted);
        let (mut seen, deadline) = (0, Instant::now() + Duration::from_secs(60));
        while ends[1].inbox.frames.is_empty() {
            assert!(Instant::now() < deadline);
            ends[1 - loser].poll().unwrap();
            let End { btl, inbox } = &mut ends[loser];
            btl.repeat_handshakes().unwrap();
            btl.fetch_completions().unwrap();
            while let Some(completion) = btl.completions.pop_front() {
                let is_datagram = matches!(completion, super::super::Completion::Datagram(_));
                seen += usize::from(is_datagram);
                if !is_datagram || seen != to_skip + 1 {
                    btl.handle(completion, inbox).unwrap();
                }
            }
        }
        assert!(seen > to_skip);
        assert_eq!(ends[1].offer(0, b"back"), Offer::Accepted);
        run(&mut ends, |ends| ends[0].inbox.frames == [(1, b"back".to_vec())]);
    }
}

#[test]
fn another_jobs_handshake_is_ignored() {
    let [mut end, _other] = pair(&[]);
    let cookie = end.btl.cookie;
    for datagram in [[!cookie, 1, 1, 0], [cookie, 1, 2, 0], [cookie, 9, 1, 0]] {
        end.btl.answer_handshake(datagram).unwrap();
    }
    assert!(end.btl.endpoints.iter().all(|endpoint| endpoint.state == State::Closed));
}

#[test]
fn a_put_and_a_get_need_nothing_of_the_target_and_are_cut_to_the_limit() {
    let mut ends =
        connected(&[("btl_openib_max_rdma_size", "4k"), ("btl_openib_work_requests", "3")]);
    let (data, mut target, mut fetched) = (pattern(40_961, 1), vec![0; 40_962], vec![0; 40_961]);
    start_put(&mut ends, &data, &mut target, Cause::NONE);
    let endpoint = &ends[0].btl.endpoints[1];
    assert_eq!((endpoint.posted.len(), endpoint.pending.len()), (3, 8));

    let remote = register(&mut ends[1], Region::of(&data), Access::Source);
    let local = register(&mut ends[0], Region::of_mut(&mut fetched), Access::Destination);
    let transfer = Transfer { peer: 1, local, remote, token: 8, cause: Cause::NONE };
    // SAFETY: as in `register`.
    unsafe { ends[0].btl.get(transfer) }.unwrap();
    while ends[0].inbox.tokens != [7, 8] {
        ends[0].step();
    }
    assert!(target[..40_961] == data && target[40_961] == 0 && fetched == data);
}

#[test]
fn a_put_is_cut_to_the_ports_own_limit_too() {
    let mut ends = pair(&[]);
    let longest = ends[0].btl.verbs.port().max_message;
    let registered = Registered { region: Region { address: 4096, len: 2 * longest + 1 }, key: 0 };
    let transfer =
        Transfer { peer: 1, local: registered, remote: registered, token: 7, cause: Cause::NONE };
    // SAFETY: the endpoint never connects, so the put stays in its queue.
    unsafe { ends[0].btl.put(transfer) }.unwrap();
    let pieces = ends[0].btl.endpoints[1].pending.iter().map(|piece| piece.local.region.len);
    assert_eq!(pieces.collect::<Vec<_>>(), [longest, longest, 1]);
}

#[test]
fn a_failed_completion_names_the_device_and_the_peer() {
    let mut ends = connected(&[]);
    let (data, mut target) = (pattern(100, 1), vec![0; 100]);
    let transfer = start_put(&mut ends, &data, &mut target, Cause::NONE);
    run(&mut ends, |ends| ends[0].inbox.tokens == [7]);
    ends[1].btl.deregister(transfer.remote);
    // SAFETY: the memory is still there, though its key is not.
    unsafe { ends[0].btl.put(transfer) }.unwrap();
    let error = ends[0].next_error();
    let device = ends[0].btl.link(1);
    let expected =
        format!("{device}, to rank 1 on here: an RDMA write failed: remote access error");
    assert!(error.to_string().contains(&expected), "{error}");
}

#[test]
fn a_send_to_a_peer_that_has_gone_blames_that_peer() {
    let [mut end, gone] = connected(&[("btl_openib_ib_timeout", "14")]);
    drop(gone);
    assert_eq!(end.offer(1, b"anyone?"), Offer::Accepted);
    let error = end.next_error();
    assert!(matches!(error, Error::Transport { lost: Some(1), .. }), "{error}");
}

#[test]
#[cfg(not(feature = "no-trace-sites"))]
fn the_trace_follows_a_put_through_the_queue_to_the_work_request() {
    let mut ends = pair(&[("trace_enable", "on")]);
    let tracer = ends[0].btl.job.tracer.clone();
    let (data, mut target) = (pattern(100, 1), vec![0; 100]);
    for puts in 1..=2 {
        start_put(&mut ends, &data, &mut target, tracer.enter(Call::here("test")));
        run(&mut ends, |ends| ends[0].inbox.tokens.len() == puts);
    }
    let events = tracer.collect().unwrap().events;
    let steps: Vec<_> = events.iter().map(|step| (&*step.name, step.by_progress)).collect();
    let (test, put) = (("test", false), ("put", false));
    let [later, at_once] = [("post_send", true), ("post_send", false)];
    assert_eq!(steps, [test, put, ("queue", false), later, test, put, at_once]);
    for step in events.iter().filter(|step| step.layer != Layer::User) {
        assert_eq!(step.parent.unwrap().id, step.id - 1);
        assert_eq!(step.layer == Layer::Verbs, step.why.as_deref() == Some("RDMA write"));
        let Origin::Line { file, line } = &step.origin else { panic!("{}", step.origin) };
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let source = std::fs::read_to_string(root.join(file)).unwrap();
        let line = source.lines().nth(*line as usize - 1).unwrap();
        assert!(line.contains("site!(") && line.contains(&format!("{:?}", step.name)), "{line}");
    }
}

use glassmpi::trace::{Cause, Event, Layer, Origin, RankTrace};
use glassmpi_launcher::trace_file::{Trace, TracedRank};

use super::*;

/// The records of a two-rank job, written by hand.
#[derive(Default)]
pub(crate) struct Recording([Vec<Event>; 2]);

impl Recording {
    pub fn add(&mut self, rank: Rank, parent: Option<Cause>, layer: Layer, name: &str) -> Cause {
        let id = self.0[rank].len() as u32 + 1;
        let start = self.0.iter().map(|events| events.len() as u64).sum();
        self.0[rank].push(Event {
            id,
            parent,
            joins: None,
            layer,
            name: name.into(),
            origin: Origin::Line { file: format!("{}.rs", layer_name(layer)), line: 1 },
            start,
            end: None,
            peer: None,
            bytes: None,
            why: None,
            by_progress: false,
        });
        Cause::on(rank, id)
    }

    pub fn last(&mut self, rank: Rank) -> &mut Event {
        self.0[rank].last_mut().unwrap()
    }

    /// Rank 0 sends 1 KiB to rank 1, which has posted a receive. Gives the two calls.
    pub fn message(&mut self) -> [Cause; 2] {
        let recv = self.add(1, None, Layer::User, "MPI_Recv");
        let posted = self.add(1, Some(recv), Layer::Pml, "post");
        let send = self.add(0, None, Layer::User, "MPI_Send");
        let frame = self.add(0, Some(send), Layer::Btl, "write");
        self.last(0).why = Some("it fits".into());
        self.add(1, Some(frame), Layer::Pml, "match");
        let met = self.last(1);
        (met.joins, met.peer, met.bytes, met.by_progress) =
            (Some(posted), Some(0), Some(1024), true);
        [send, recv]
    }

    pub fn finish(self) -> Trace {
        let rank =
            |events| TracedRank { trace: RankTrace { events, lost: 0 }, ..Default::default() };
        Trace::merge(self.0.map(rank).into())
    }
}

/// The lines of a path, without their places.
fn drawn(trace: &Trace, call: Cause, detail: Detail) -> Vec<String> {
    let path = CallTree::new(trace).path(trace.get(call).unwrap(), detail);
    let without_place = |line: &str| match line.strip_suffix(".rs:1") {
        Some(line) => line.rsplit_once(' ').unwrap().0.trim_end().into(),
        None => line.into(),
    };
    render(&path, |_| Vec::new()).lines().map(without_place).collect()
}

#[test]
fn a_message_shows_under_its_send_and_under_its_receive() {
    let mut recording = Recording::default();
    let [send, recv] = recording.message();
    let trace = recording.finish();
    let sent = "\
user  MPI_Send                                            user.rs:1
btl   └ write                                             btl.rs:1
        │ why: it fits
pml     └ match (peer 0, 1 KiB) [on rank 1, by progress]  pml.rs:1
";
    let path = CallTree::new(&trace).path(trace.get(send).unwrap(), Detail::Folded);
    assert_eq!(render(&path, |_| Vec::new()), sent);
    let met = "pml     └ match (peer 0, 1 KiB) [by progress]";
    assert_eq!(drawn(&trace, recv, Detail::Folded)[2], met);
}

#[test]
fn a_round_is_shown_in_full_only_if_it_goes_a_new_way() {
    let mut recording = Recording::default();
    let call = recording.add(0, None, Layer::User, "allgather");
    for (round, btl) in ["sm", "sm", "tcp"].into_iter().chain(["sm"; 8]).enumerate() {
        let mut cause = recording.add(0, Some(call), Layer::Coll, "sendrecv");
        recording.last(0).bytes = Some(1);
        if round == 1 {
            cause = recording.add(0, Some(cause), Layer::Bml, "queue");
        }
        for _fragment in 0..3 {
            recording.add(0, Some(cause), Layer::Btl, btl);
        }
    }
    let trace = recording.finish();
    let again = "coll  ├ sendrecv (1 B) [then as above]";
    let folded = [
        "user  allgather",
        "coll  ├ sendrecv (1 B)",
        "btl   │ ├ sm",
        "      │ ┊ … and 2 more sm as above",
        again,
        "coll  ├ sendrecv (1 B)",
        "btl   │ ├ tcp",
        "      │ ┊ … and 2 more tcp as above",
    ];
    let rest = [again; 5].into_iter().chain(["      ┊ … and 3 more sendrecv as above, 3 B in all"]);
    assert_eq!(drawn(&trace, call, Detail::Folded), Vec::from_iter(folded.into_iter().chain(rest)));
    assert_eq!(drawn(&trace, call, Detail::All).len(), trace.records().len());
}

#[test]
fn a_headers_journey_is_shown_only_if_it_is_the_first_to_be_held_up() {
    let mut recording = Recording::default();
    let call = recording.add(0, None, Layer::User, "send");
    for (header, fate) in [("RNDV", "write"), ("PUT", "connect"), ("FIN", "queue")] {
        let sent = recording.add(0, Some(call), Layer::Pml, "send_header");
        recording.last(0).why = Some(header.into());
        let offered = recording.add(0, Some(sent), Layer::Bml, "send");
        recording.add(0, Some(offered), Layer::Btl, fate);
    }
    let lines = drawn(&recording.finish(), call, Detail::Folded);
    let in_btl: Vec<_> = lines.iter().filter(|line| line.starts_with("btl")).collect();
    assert_eq!(in_btl, ["btl   │   └ connect"]);
}

#[test]
fn a_call_is_found_by_either_languages_name_or_refused_with_the_choices() {
    let mut recording = Recording::default();
    let [_, recv] = recording.message();
    let trace = recording.finish();
    let tree = CallTree::new(&trace);
    for name in ["recv", "MPI_Recv", "PMPI_Recv"] {
        assert_eq!(tree.calls(Some(name), None).unwrap()[0].id, recv);
    }
    let refusal = |name, rank| tree.calls(name, rank).unwrap_err().to_string();
    assert!(refusal(Some("recv"), Some(0)).contains("(known: MPI_Send)"));
    assert!(refusal(None, Some(2)).contains("no rank 2: this job had 2 ranks"));
}

#[test]
fn a_very_long_chain_neither_overflows_the_stack_nor_the_screen() {
    let mut recording = Recording::default();
    let call = recording.add(0, None, Layer::User, "send");
    (0..20_000).fold(call, |last, _| recording.add(0, Some(last), Layer::Pml, "fragment"));
    let trace = recording.finish();
    assert_eq!(drawn(&trace, call, Detail::Folded).len(), 3);
    let lines = drawn(&trace, call, Detail::All);
    assert_eq!(lines.len(), 20_001);
    assert!(lines.iter().all(|line| line.len() < 120));
}

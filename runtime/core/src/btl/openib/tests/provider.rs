//! The rules that a device enforces, each broken on purpose.

use std::collections::VecDeque;

use super::super::verbs::*;
use super::*;
use crate::btl::Region;

const WORK_REQUESTS: usize = 4;

/// One end of a connected queue pair, and 64 registered bytes.
struct Side {
    verbs: Box<dyn Verbs>,
    qp: QpNumber,
    buffer: Local,
    rkey: u32,
    completions: VecDeque<Completion>,
}

/// A sender whose buffer is full of ones, and a target that registers its zeros with `permission`.
fn sides(permission: Permission) -> [Side; 2] {
    let jobs = jobs(2, &[("btl_openib_work_requests", &WORK_REQUESTS.to_string())]);
    let mut sides = [(0, Permission::ALL), (1, permission)].map(|(rank, permission)| {
        let mut verbs = open_verbs(&jobs[rank]);
        let region = verbs.port().pool_memory.part(0, 64);
        // SAFETY: the memory is the provider's own, and nothing else uses it yet.
        let Keys { lkey, rkey } = unsafe {
            region.bytes_mut().fill(1 - rank as u8);
            verbs.reg_mr(region, permission).unwrap()
        };
        let (qp, buffer) = (verbs.create_qp().unwrap(), Local { region, lkey });
        Side { verbs, qp, buffer, rkey, completions: VecDeque::new() }
    });
    for (here, there) in [(0, 1), (1, 0)] {
        let (address, twin) = (sides[there].verbs.port().address.clone(), sides[there].qp);
        let Side { verbs, qp, .. } = &mut sides[here];
        verbs.add_peer(there, &address).unwrap();
        verbs.connect_qp(*qp, there, twin).unwrap();
    }
    sides
}

impl Side {
    fn post(&mut self, opcode: Opcode, local: Local) -> std::io::Result<()> {
        // SAFETY: all the memory that the tests name is the providers' own.
        unsafe { self.verbs.post_send(self.qp, WorkRequest { id: 5, opcode, local }) }
    }

    fn post_recv(&mut self, len: usize) -> std::io::Result<()> {
        let buffer = Local { region: self.buffer.region.part(0, len), ..self.buffer };
        // SAFETY: as in `post`.
        unsafe { self.verbs.post_recv(self.qp, 6, buffer) }
    }

    fn next(&mut self) -> Completion {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.completions.is_empty() && Instant::now() < deadline {
            self.verbs.poll_cq(&mut self.completions).unwrap();
        }
        self.completions.pop_front().unwrap()
    }

    fn outcome(&mut self, opcode: Opcode, local: Local) -> Result<(), Status> {
        self.post(opcode, local).unwrap();
        match self.next() {
            Completion::Done { id: 5 } => Ok(()),
            Completion::Failed { id: 5, status } => Err(status),
            other => panic!("{other:?}"),
        }
    }

    fn remote(&self) -> Remote {
        Remote { address: self.buffer.region.address, rkey: self.rkey }
    }

    fn contents(&self) -> Vec<u8> {
        // SAFETY: no work request is under way.
        unsafe { self.buffer.region.bytes() }.to_vec()
    }
}

const SEND: Opcode = Opcode::Send { immediate: 0x0102_0304 };

#[test]
fn a_send_fills_a_posted_receive_and_wakes_its_owner_only_if_asked() {
    let [mut sender, mut target] = sides(Permission::POOL);
    for is_armed in [false, true] {
        target.post_recv(64).unwrap();
        if is_armed {
            target.verbs.req_notify_cq().unwrap();
        }
        assert_eq!(sender.outcome(SEND, sender.buffer), Ok(()));
        assert_eq!(target.next(), Completion::Received { id: 6, len: 64, immediate: 0x0102_0304 });
        let patience = Duration::from_secs(if is_armed { 60 } else { 0 });
        assert_eq!(sleep_on(target.verbs.channel(), patience), is_armed);
    }
    assert_eq!(target.contents(), [1; 64]);
    target.verbs.ack_cq_events();
    assert!(!sleep_on(target.verbs.channel(), Duration::ZERO));
}

#[test]
fn a_send_without_a_receive_fails_and_the_error_state_flushes_the_next() {
    let [mut sender, mut target] = sides(Permission::POOL);
    assert_eq!(sender.outcome(SEND, sender.buffer), Err(Status::ReceiverNotReady));
    target.post_recv(64).unwrap();
    assert_eq!(sender.outcome(SEND, sender.buffer), Err(Status::Flushed));
    assert_eq!(target.contents(), [0; 64]);
}

#[test]
fn a_send_that_is_longer_than_the_receive_fails_at_both_ends() {
    let [mut sender, mut target] = sides(Permission::POOL);
    target.post_recv(63).unwrap();
    assert!(sender.outcome(SEND, sender.buffer).is_err());
    assert!(matches!(target.next(), Completion::Failed { id: 6, .. }));
    assert_eq!(target.contents()[63], 0);
}

#[test]
fn rdma_needs_the_right_key_the_right_permission_and_to_stay_in_bounds() {
    type Mistake = fn(Remote) -> Opcode;
    let mistakes: [(Permission, Mistake); 5] = [
        (Permission::ALL, |to| Opcode::RdmaWrite(Remote { rkey: to.rkey ^ 0x10_0000, ..to })),
        (Permission::ALL, |to| Opcode::RdmaWrite(Remote { address: to.address + 1, ..to })),
        (Permission::ALL, |from| Opcode::RdmaRead(Remote { address: from.address - 1, ..from })),
        (Permission::SOURCE, Opcode::RdmaWrite),
        (Permission::DESTINATION, Opcode::RdmaRead),
    ];
    for (permission, mistake) in mistakes {
        let [mut sender, target] = sides(permission);
        let outcome = sender.outcome(mistake(target.remote()), sender.buffer);
        assert_eq!(outcome, Err(Status::RemoteAccess));
        assert_eq!((sender.contents(), target.contents()), (vec![1; 64], vec![0; 64]));
    }
}

#[test]
fn the_local_key_is_checked_too() {
    let [mut sender, target] = sides(Permission::ALL);
    let write = Opcode::RdmaWrite(target.remote());
    assert_eq!(sender.outcome(write, sender.buffer), Ok(()));
    assert_eq!(target.contents(), [1; 64]);
    sender.verbs.dereg_mr(Keys { lkey: sender.buffer.lkey, rkey: sender.rkey });
    let soft_roces_answer = Status::Other("local QP operation error".into());
    let status = sender.outcome(write, sender.buffer).unwrap_err();
    assert!([Status::LocalProtection, soft_roces_answer].contains(&status), "{status}");
}

#[test]
fn the_emulated_queues_and_messages_are_no_longer_than_was_asked_for() {
    let [mut sender, mut target] = sides(Permission::ALL);
    if !sender.verbs.port().name.contains("emulated") {
        return; // A real device may round its limits up.
    }
    let write = Opcode::RdmaWrite(target.remote());
    let accepted = (0..99).take_while(|_| sender.post(write, sender.buffer).is_ok()).count();
    assert_eq!(accepted, WORK_REQUESTS);
    assert_eq!((0..99).take_while(|_| target.post_recv(64).is_ok()).count(), 32 + 2);

    (0..accepted).for_each(|_| assert_eq!(sender.next(), Completion::Done { id: 5 }));
    let region = Region { len: sender.verbs.port().max_message + 1, ..sender.buffer.region };
    assert_eq!(sender.outcome(write, Local { region, ..sender.buffer }), Err(Status::LocalLength));

    (0..99).for_each(|number| sender.verbs.send_datagram(1, [number; 4]).unwrap());
    target.verbs.poll_cq(&mut target.completions).unwrap();
    assert!(target.completions.into_iter().eq((0..64).map(|n| Completion::Datagram([n; 4]))));
}

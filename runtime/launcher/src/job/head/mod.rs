//! mpirun's event loop: it serves the ranks, and ends them all at the first trouble.

use std::collections::{BTreeSet, HashSet};
use std::io::ErrorKind;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use glassmpi::Rank;
use signal_hook::consts::{SIGCONT, SIGKILL, SIGPIPE, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
use signal_hook::low_level::{raise, signal_name};

use super::output::Output;
use super::verdict::{Judge, Stage};
use super::{Message, Post, Site, input, notice_line, pmi};
use crate::Options;
use crate::map::Map;
use crate::protocol::{Channel, Chunk, Event, Order, Trouble};
use crate::report::Observed;

mod sockets;

/// How long the other ranks get to end by themselves, perhaps saying why, before SIGTERM.
const GRACE: Duration = Duration::from_millis(250);
/// The same, when the rank that failed had finalized: nobody waits for it, so there is no hurry.
const GRACE_AFTER_FINALIZE: Duration = Duration::from_secs(1);
/// From SIGTERM to SIGKILL.
const TIME_TO_DIE: Duration = Duration::from_millis(500);
/// From SIGKILL until mpirun stops waiting.
const TIME_TO_VANISH: Duration = Duration::from_secs(3);
/// How long the fate of a lost rank may take to arrive, once a witness has spoken.
const TIME_TO_TESTIFY: Duration = Duration::from_millis(500);
/// How long SIGSTOP gets to reach the ranks before mpirun stops itself.
const TIME_TO_STOP: Duration = Duration::from_millis(100);

/// ETIMEDOUT, as in Open MPI.
const TIMED_OUT: u8 = 110;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// `--timeout`, with its length.
    TimeLimit(Duration),
    /// No agent has arrived for this long, if this many are still missing.
    Launch(Duration, usize),
    BelieveWitness,
    Terminate,
    Kill,
    StopWaiting,
    StopSelf,
}

pub struct Head<'a> {
    options: &'a Options,
    map: &'a Map,
    sites: Vec<Site>,
    observed: Observed<'a>,
    output: Output,
    post: Post,
    more_input: Option<Sender<()>>,
    pmi: pmi::Server,
    judge: Judge<'a>,
    unfinished_lines: sockets::Unfinished,
    noticed: HashSet<String>,
    timers: BTreeSet<(Instant, Timer)>,
    launch_timeout: Duration,
    /// The first trouble. Once there is one, the job is being ended.
    trouble: Option<Trouble>,
    /// Whether the user wants mpirun gone, even if nobody is reading its output.
    is_interrupted: bool,
}

impl<'a> Head<'a> {
    pub fn new(
        options: &'a Options,
        map: &'a Map,
        sites: Vec<Site>,
        observed: Observed<'a>,
        output: Output,
        post: Post,
    ) -> Self {
        Self {
            options,
            map,
            sites,
            observed,
            output,
            post,
            more_input: None,
            pmi: pmi::Server::new(map.size()),
            judge: Judge::new(map),
            unfinished_lines: sockets::Unfinished::new(),
            noticed: HashSet::new(),
            timers: BTreeSet::new(),
            launch_timeout: Duration::ZERO,
            trouble: None,
            is_interrupted: false,
        }
    }

    /// Serves the job to its end, and returns the exit status.
    pub fn serve(
        mut self,
        inbox: &Receiver<Message>,
        time_limit: Option<Duration>,
        launch_timeout: Duration,
    ) -> u8 {
        if let Some(limit) = time_limit {
            self.set_timer(limit, Timer::TimeLimit(limit));
        }
        self.launch_timeout = launch_timeout;
        self.await_agents();
        // ANCHOR: loop
        while self.sites.iter().any(|site| !site.is_done || site.has_starter) {
            let now = Instant::now();
            match self.timers.first().copied() {
                Some((due, timer)) if due <= now => {
                    self.timers.pop_first();
                    self.on_timer(timer);
                }
                next => {
                    let wait = next.map_or(Duration::MAX, |(due, _)| due - now);
                    if let Ok(message) = inbox.recv_timeout(wait) {
                        self.on_message(message);
                    }
                }
            }
        }
        // ANCHOR_END: loop
        self.conclude(inbox)
    }

    fn on_message(&mut self, message: Message) {
        match message {
            Message::Event(site, event) => self.on_event(site, event),
            Message::Lost(site, why) => self.give_up_on(site, why),
            Message::StarterEnded(site, how) => {
                self.sites[site].has_starter = false;
                if !self.sites[site].has_arrived {
                    self.give_up_on(site, how);
                }
            }
            Message::Input(bytes) => self.write_to(0, Channel::Stdin, bytes),
            Message::Printed(rank, channel) => self.order(rank, Order::ReadMore(rank, channel)),
            Message::CannotPrint(error) => self.end(cannot_print(&error), Duration::ZERO),
            Message::PrinterDone => {}
            Message::Signal(signal) => self.on_signal(signal),
        }
    }

    fn on_event(&mut self, site: usize, event: Event) {
        if !std::mem::replace(&mut self.sites[site].has_arrived, true) {
            self.await_agents();
        }
        match event {
            Event::Ready { cpus } => self.observed.ready(site, cpus),
            Event::Started { rank, forked, now, binding } => {
                self.observed.started(rank, forked, self.sites[site].is_remote.then_some(now));
                if self.options.report_bindings {
                    self.notice(format!("{} is {binding}", self.map.describe(rank)));
                }
                if rank == 0 {
                    match input::start(self.post.clone()) {
                        Ok(more_input) => self.more_input = Some(more_input),
                        Err(why) => self.end(why.into(), Duration::ZERO),
                    }
                }
            }
            Event::Read(chunk @ Chunk { channel: Channel::Stdout | Channel::Stderr, .. }) => {
                self.output.print(chunk);
            }
            Event::Read(chunk) => self.on_socket_chunk(chunk),
            Event::InputTaken => drop(self.more_input.as_ref().map(|more| more.send(()))),
            Event::Exited(rank, exit) => {
                self.observed.exited();
                let finalized = self.judge.stages[rank] == Stage::Finalized;
                match self.judge.exited(rank, exit) {
                    Some(trouble) if finalized => self.end(trouble, GRACE_AFTER_FINALIZE),
                    Some(trouble) => self.end(trouble, GRACE),
                    None => self.check_barrier(),
                }
            }
            Event::Failed(Trouble { message, status }) => {
                let message = format!("on {}: {message}", self.sites[site].name);
                self.end(Trouble { message, status }, Duration::ZERO);
            }
            Event::Done => {
                self.sites[site].is_done = true;
                if self.sites.iter().all(|site| site.is_done) {
                    self.set_timer(TIME_TO_DIE, Timer::StopWaiting); // Only starters are left.
                }
            }
        }
    }

    fn on_signal(&mut self, signal: i32) {
        match signal {
            SIGUSR1 | SIGUSR2 => self.signal_ranks(signal),
            SIGTSTP => {
                self.signal_ranks(SIGSTOP);
                self.set_timer(TIME_TO_STOP, Timer::StopSelf);
            }
            _ if self.is_interrupted => self.on_timer(Timer::Kill),
            _ => {
                let name = signal_name(signal).unwrap_or("a signal");
                self.interrupt(format!("ended the job on {name}"), 128 + signal as u8);
            }
        }
    }

    fn on_timer(&mut self, timer: Timer) {
        match timer {
            Timer::TimeLimit(limit) => {
                let seconds = limit.as_secs_f64();
                self.interrupt(format!("the job reached its time limit of {seconds} s"), TIMED_OUT);
            }
            Timer::Launch(waited, missing) if missing == self.missing_agents().len() => {
                let (hosts, seconds) = (self.missing_agents().join(", "), waited.as_secs());
                let message = format!(
                    "no agent connected back from {hosts} within {seconds} s\ntry: logging in \
                     there by hand, or if that is just slow, --mca plm_launch_timeout SECONDS"
                );
                self.end(message.into(), Duration::ZERO);
            }
            Timer::Launch(..) => {}
            Timer::BelieveWitness => {
                if let Some(testimony) = self.judge.testimony.take() {
                    self.end(testimony, Duration::ZERO);
                }
            }
            Timer::Terminate => {
                for site in self.sites.iter_mut().filter(|site| !site.has_arrived) {
                    (site.is_done, site.has_starter) = (true, false);
                }
                self.signal_ranks(SIGTERM);
                self.signal_ranks(SIGCONT); // A stopped process would not act on it.
                self.set_timer(TIME_TO_DIE, Timer::Kill);
            }
            Timer::Kill => {
                self.signal_ranks(SIGKILL);
                self.set_timer(TIME_TO_VANISH, Timer::StopWaiting);
            }
            Timer::StopWaiting => {
                for site in &mut self.sites {
                    if !site.is_done {
                        let text = format!("{} has not confirmed that its ranks ended", site.name);
                        self.output.say(notice_line(&text));
                    }
                    (site.is_done, site.has_starter) = (true, false);
                }
            }
            Timer::StopSelf => {
                let _ = raise(SIGSTOP); // It returns after `fg` or `bg`.
                self.signal_ranks(SIGCONT);
            }
        }
    }

    /// Tells the user something, once however often it is said.
    pub fn notice(&mut self, text: String) {
        if !self.noticed.contains(&text) {
            self.output.say(notice_line(&text));
            self.noticed.insert(text);
        }
    }

    /// Starts to end the job, unless an earlier trouble has.
    fn end(&mut self, trouble: Trouble, grace: Duration) {
        if self.trouble.is_none() {
            self.trouble = Some(trouble);
            self.set_timer(grace, Timer::Terminate);
        }
    }

    /// Ends the job at the user's wish: a signal, or the time limit.
    fn interrupt(&mut self, message: String, status: u8) {
        self.is_interrupted = true;
        self.end(Trouble { message, status }, Duration::ZERO);
    }

    fn give_up_on(&mut self, site: usize, why: String) {
        let site = &mut self.sites[site];
        site.has_starter = false;
        if !std::mem::replace(&mut site.is_done, true) {
            self.end(why.into(), Duration::ZERO);
        }
    }

    fn missing_agents(&self) -> Vec<&str> {
        self.sites.iter().filter(|site| !site.has_arrived).map(|site| site.name.as_str()).collect()
    }

    fn await_agents(&mut self) {
        let missing = self.missing_agents().len();
        if missing > 0 {
            self.set_timer(self.launch_timeout, Timer::Launch(self.launch_timeout, missing));
        }
    }

    fn set_timer(&mut self, delay: Duration, timer: Timer) {
        self.timers.insert((Instant::now() + delay, timer));
    }

    fn order(&self, rank: Rank, order: Order) {
        (self.sites[self.observed.site_of(rank)].order)(order);
    }

    /// Sends bytes down one of a rank's channels, wherever the rank is.
    fn write_to(&self, rank: Rank, channel: Channel, bytes: Vec<u8>) {
        self.order(rank, Order::Write(Chunk { rank, channel, bytes }));
    }

    fn signal_ranks(&self, signal: i32) {
        self.sites.iter().for_each(|site| (site.order)(Order::Signal(signal)));
    }

    /// Writes the reports and the verdict, and waits until all output has been printed.
    fn conclude(mut self, inbox: &Receiver<Message>) -> u8 {
        let mut trouble = self.trouble.take().or(self.judge.testimony.take());
        let mut notices = Vec::new();
        let reports = self.observed.publish(self.options, &mut notices).unwrap_or_else(|why| {
            notices.push(why);
            trouble.get_or_insert(String::new().into());
            String::new()
        });
        let mut status = trouble.as_ref().map_or(0, |trouble| trouble.status);
        notices.extend(trouble.map(|trouble| trouble.message).filter(|text| !text.is_empty()));

        let last_words = notices.iter().map(|text| notice_line(text)).collect();
        let mut printers = self.output.finish(reports, last_words);
        let patience = if self.is_interrupted { TIME_TO_DIE } else { Duration::MAX };
        while printers > 0 {
            match inbox.recv_timeout(patience) {
                Ok(Message::PrinterDone) => printers -= 1,
                Ok(Message::CannotPrint(error)) if status == 0 => {
                    let trouble = cannot_print(&error);
                    super::complain(&trouble.message);
                    status = trouble.status;
                }
                Ok(Message::Signal(SIGUSR1 | SIGUSR2 | SIGTSTP)) => {}
                Ok(Message::Signal(signal)) => return 128 + signal as u8,
                Ok(_) => {}
                Err(_) => break,
            }
        }
        status
    }
}

fn cannot_print(error: &std::io::Error) -> Trouble {
    match error.kind() {
        // `| head` has seen enough. Any other program would die quietly of SIGPIPE.
        ErrorKind::BrokenPipe => Trouble { message: String::new(), status: 128 + SIGPIPE as u8 },
        _ => format!("cannot write the job's output: {error}").into(),
    }
}

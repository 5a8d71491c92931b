//! What a program has left behind when all its ranks have reached finalize.

use std::sync::PoisonError;

use super::testimony::{Witness, abridge};
use super::{Checker, Level};
use crate::pml::{Pml, RequestId, Role, Stage};
use crate::rte::control::Report;
use crate::rte::finding::{Finding, Side, counted};
use crate::rte::statement::{Statement, Traffic};

/// The most lines that one rank's finding has.
const MOST_SIDES: usize = 8;

impl Checker {
    /// Says which requests the program still holds, for an interface that has others of its own.
    /// `None` is one that was over as soon as it started.
    pub fn program_holds(&self, requests: Vec<Option<RequestId>>) {
        *self.held.lock().unwrap_or_else(PoisonError::into_inner) = Some(requests);
    }

    /// Reports the messages that were never received and the requests that were never completed.
    pub(crate) fn take_stock(&self) {
        if self.level == Level::Off {
            return;
        }
        let job = &self.engine.job;
        let (findings, traffic) = self.engine.glance(|inside| self.leftovers(inside.pml));
        if self.is_strict() && !findings.is_empty() {
            job.convict(findings);
        }
        findings.into_iter().for_each(|finding| job.warn(finding));
        // Only mpirun can know of a message that is still on its way.
        job.report(&Report::Totals(traffic));
    }

    fn leftovers(&self, pml: &mut Pml) -> (Vec<Finding>, Vec<Traffic>) {
        pml.take_in_the_rest();
        let (table, rank) = (self.communicators.table(), self.engine.job.rank);
        let witness = Witness::new(self, pml, &table);
        let names = Statement { communicators: table.describe(), ..Statement::default() };

        let mut messages = Vec::new();
        for item in abridge(pml.unmatched().map(|message| witness.message(&message))) {
            let what = format!("never received {}", names.describe(&item));
            messages.push(Side { rank, site: None, what });
            if let (Some(rank), site @ Some(_)) = (item.peer, item.started) {
                messages.push(Side { rank, site, what: "sent it".into() });
            }
        }

        let (lost, finished) = self.lost_requests(pml);
        let as_started = |id| match pml.request(id).role {
            Role::Send(_) => witness.request(id, Stage::Announced),
            Role::Receive => witness.request(id, Stage::Posted),
            Role::Task => witness.request(id, Stage::Task),
        };
        let mut requests = Vec::new();
        for item in abridge(lost.into_iter().map(as_started)) {
            let what = format!("never completed {}", names.describe(&item));
            requests.push(Side { rank, site: item.started, what });
        }
        if finished > 0 {
            let what = format!(
                "never completed {}, whose data had left or come",
                counted(finished, "request")
            );
            requests.push(Side { rank, site: None, what });
        }

        let findings =
            [(Finding::unreceived as fn(_) -> _, messages), (Finding::lost_requests, requests)];
        let findings = findings.into_iter().filter(|(_, sides)| !sides.is_empty());
        let shorten = |mut sides: Vec<Side>| {
            if sides.len() > MOST_SIDES {
                sides.truncate(MOST_SIDES);
                sides.push(Side {
                    rank,
                    site: None,
                    what: "has more, which are not listed".into(),
                });
            }
            sides
        };
        (findings.map(|(finding, sides)| finding(shorten(sides))).collect(), witness.traffic())
    }

    /// The lost requests that the PML knows, and how many others there are. To let go of a request
    /// on purpose is allowed, so such a one is lost only if it is a receive that nothing matched.
    fn lost_requests(&self, pml: &Pml) -> (Vec<RequestId>, usize) {
        let held = self.held.lock().unwrap_or_else(PoisonError::into_inner).take();
        let lost = pml.each_request().filter(|(_, request)| {
            if request.detached { request.stage() == Stage::Posted } else { held.is_none() }
        });
        let (mut lost, held) = (Vec::from_iter(lost.map(|(id, _)| id)), held.unwrap_or_default());
        lost.extend(held.iter().flatten());
        (lost, held.iter().filter(|id| id.is_none()).count())
    }
}

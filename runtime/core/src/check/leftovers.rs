//! What a program has left behind when all its ranks have reached finalize.

use super::testimony::{Witness, abridge};
use super::{Checker, Level};
use crate::pml::{Pml, Role, Stage};
use crate::rte::control::Report;
use crate::rte::finding::{Finding, Side};
use crate::rte::statement::{Statement, Traffic};

/// The most lines that one rank's finding has.
const MOST_SIDES: usize = 8;

impl Checker {
    /// Reports the messages that were never received and the requests that were never completed.
    pub(crate) fn take_stock(&self) {
        if self.level == Level::Off {
            return;
        }
        let (findings, traffic) = self.engine.glance(|inside| self.leftovers(inside.pml));
        findings.into_iter().for_each(|finding| self.engine.job.warn(finding));
        // Only mpirun can know of a message that is still on its way.
        self.engine.job.report(&Report::Totals(traffic));
    }

    fn leftovers(&self, pml: &mut Pml) -> (Vec<Finding>, Vec<Traffic>) {
        pml.take_in_the_rest();
        let (table, rank) = (self.communicators.table(), self.engine.job.rank);
        let witness = Witness::new(self, pml, &table);
        let names = Statement { communicators: table.describe(), ..Statement::default() };

        let messages = abridge(pml.unmatched().map(|message| witness.message(&message)));
        let messages = messages.iter().map(|item| Side {
            rank,
            site: None,
            what: format!("never received {}", names.describe(item)),
        });

        // A send that was let go of on purpose is in order, if its message was received.
        let requests =
            pml.each_request().filter(|(_, it)| !it.detached || it.role == Role::Receive);
        let requests = abridge(requests.map(|(id, request)| {
            let as_started = match request.role {
                Role::Send(_) => Stage::Announced,
                Role::Receive => Stage::Posted,
                Role::Task => Stage::Task,
            };
            witness.request(id, as_started)
        }));
        let requests = requests.iter().map(|item| {
            let what = format!("never completed {}", names.describe(item));
            Side { rank, site: item.started.clone(), what }
        });

        let findings = [
            finding(Finding::unreceived, messages.collect()),
            finding(Finding::lost_requests, requests.collect()),
        ];
        (findings.into_iter().flatten().collect(), witness.traffic())
    }
}

fn finding(of: fn(Vec<Side>) -> Finding, mut sides: Vec<Side>) -> Option<Finding> {
    let rank = sides.last()?.rank;
    if sides.len() > MOST_SIDES {
        sides.truncate(MOST_SIDES);
        sides.push(Side { rank, site: None, what: "has more, which are not listed".into() });
    }
    Some(of(sides))
}

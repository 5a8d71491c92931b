//! `--report transports`: what carried the bytes between each pair of nodes, and why.

use std::collections::BTreeMap;

use glassmpi::rte::control::Summary;
use serde::{Deserialize, Serialize};

use super::Reports;
use crate::map::Map;
use crate::row;
use crate::table::{Format, Table, printable};

/// All that one node's ranks sent to another's, or to each other, by one BTL and link.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// The senders' node.
    pub from: String,
    /// The receivers' node.
    pub to: String,
    /// The BTL that the BML chose.
    pub btl: String,
    /// The interface, device or mechanism. It says "emulated" if it is.
    pub link: String,
    /// The bytes of message data, headers aside.
    pub bytes: u64,
    /// The number of messages.
    pub messages: u64,
    /// Each other BTL's name, and why it lost, as the lowest of the senders saw it.
    pub refused: Vec<(String, String)>,
}

pub(super) fn add_up(map: &Map, summaries: &[Option<Summary>]) -> Vec<Traffic> {
    let mut sums = BTreeMap::new();
    for (rank, summary) in summaries.iter().enumerate() {
        for route in summary.iter().flat_map(|summary| &summary.routes) {
            let key = (map.node_of[rank], map.node_of[route.peer], &route.btl, &route.link);
            let sum = sums.entry(key).or_insert_with(|| Traffic {
                from: map.node_name(rank).to_owned(),
                to: map.node_name(route.peer).to_owned(),
                btl: route.btl.clone(),
                link: route.link.clone(),
                refused: route.refused.clone(),
                ..Traffic::default()
            });
            sum.bytes += route.bytes;
            sum.messages += route.messages;
        }
    }
    sums.into_values().collect()
}

/// People get the reasons and the warnings as footnotes, and programs as columns.
pub(super) fn table(reports: &Reports, format: Format) -> Table {
    let mut columns = vec![("from", "from"), ("to", "to"), ("btl", "BTL"), ("link", "over")];
    columns.extend([("messages", "messages"), ("bytes", "bytes")]);
    if format != Format::Table {
        columns.extend([("emulated", ""), ("more_ranks_than_cores", ""), ("refused", "")]);
    }
    let mut table = Table::new(columns);
    for Traffic { from, to, btl, link, bytes, messages, refused } in &reports.transports {
        let crowded = reports.nodes.iter().any(|node| node.name == *from && node.is_crowded());
        let mark = if crowded && format == Format::Table { "*" } else { "" };
        let mut cells = row![format!("{from}{mark}"), to, btl, link, *messages, *bytes];
        if format != Format::Table {
            let reasons: Vec<_> =
                refused.iter().map(|(btl, why)| format!("{btl}: {why}")).collect();
            cells.extend(row![reports.emulated, crowded, reasons.join("; ")]);
        }
        table.push(cells);
    }
    table
}

/// Why the other BTLs lost. Pairs of nodes with the same reasons are listed together.
pub(super) fn losers(all: &[Traffic]) -> String {
    let mut alike = BTreeMap::<_, Vec<String>>::new();
    for Traffic { from, to, btl, refused, .. } in all.iter().filter(|t| !t.refused.is_empty()) {
        let pair = if from == to { format!("inside {from}") } else { format!("{from} to {to}") };
        alike.entry((btl, refused)).or_default().push(pair);
    }
    let mut text = String::new();
    for ((btl, refused), pairs) in alike {
        let pairs = match pairs.as_slice() {
            [first, rest @ ..] if rest.len() > 3 => format!("{first}, and {} more", rest.len()),
            few => few.join(", "),
        };
        text += &format!("\nWhy {btl} ({pairs}):\n");
        text.extend(refused.iter().map(|(other, why)| format!("  {other:<7} {why}\n")));
    }
    printable(&text)
}

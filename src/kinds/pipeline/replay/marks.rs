//! The timeline: what each node does, and how many buffers each kind of pool holds.

use super::{
    simulation::{Job, Simulation},
    state::{Node, Pool},
};
use crate::sim::{Activity, Log, Mark, Tick};

#[derive(Clone, Copy)]
pub enum Gauge {
    Input,
    NodeIn,
    Turn,
    NodeOut,
    Output,
}

const GAUGES: [&str; 5] = ["input", "node_in, all nodes", "turn, all nodes", "node_out, all nodes", "output"];

impl Simulation<'_> {
    /// Draws from here on, if a report or a trace will show it.
    pub fn start_drawing(&mut self, log: &Log) {
        let state = &self.state;
        let on_nodes = |pool: fn(&Node) -> Pool| state.nodes.iter().map(|node| pool(node).held()).sum();
        self.levels = log.timeline.is_some().then(|| {
            let [inbox, turn, outbox] =
                [on_nodes(|node| node.inbox), on_nodes(|node| node.turn), on_nodes(|node| node.outbox)];
            [state.input.held(), inbox, turn, outbox, state.output.held()]
        });
    }

    pub fn draw_level(&mut self, gauge: Gauge, change: i128, log: &mut Log) {
        let Some(levels) = &mut self.levels else { return };
        levels[gauge as usize] += change;
        let (at, value) = (self.state.now as Tick, levels[gauge as usize] as u128);
        log.mark(|| Mark::Level { gauge: GAUGES[gauge as usize].into(), unit: "buffers", at, value });
    }

    /// Draws a job that starts now. One that takes no time would not show.
    pub fn draw_job(&self, job: Job, end: i128, log: &mut Log) {
        let state = &self.state;
        if self.levels.is_none() || end == state.now {
            return;
        }
        let during = state.now as Tick..end as Tick;
        let (node, unit) = (|at| format!("node {at}"), |unit| format!("unit {unit}"));
        let message = |from, to, label| Mark::Message { from, to, label, during: during.clone() };
        let span = |lane, activity, label| Mark::Span { lane, activity, label, during: during.clone() };
        match job {
            Job::Deal => {
                log.mark(|| span("input".into(), Activity::Send, unit(state.input.freed)));
                log.mark(|| message("input".into(), node(state.deal_to), unit(state.input.freed)));
            }
            Job::Work(at) => log.mark(|| {
                let Node { outbox, working, .. } = state.nodes[at];
                let stage = if self.setup.jobs > 1 { format!(", stage {working}") } else { String::new() };
                span(node(at), Activity::Compute, unit(self.setup.unit(at, outbox.filled)) + &stage)
            }),
            Job::Part(at) => log.mark(|| {
                let Node { outbox, sending, sent, .. } = state.nodes[at];
                message(
                    node(at),
                    node((at + sent) % self.setup.nodes),
                    format!("unit {}, turn {sending}", outbox.freed),
                )
            }),
            Job::Collect => log.mark(|| message(node(state.collect_from), "output".into(), unit(state.output.filled))),
            Job::Leave => log.mark(|| span("output".into(), Activity::Write, unit(state.output.freed))),
        }
    }
}

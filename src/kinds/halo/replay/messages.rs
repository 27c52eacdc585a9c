//! Messages on their way: onto a rank's own link or its node's, and into the receiver's halo.

use std::ops::Range;

use num_traits::ToPrimitive;

use super::{Node, Replay, bit};
use crate::{
    base::{
        exact::{PICOS_PER_SECOND, whole},
        format::{self, plural},
    },
    kinds::halo::{
        decomposition::{Face, Region, Subdomain},
        steps::Step,
    },
    sim::{Activity, Halt, Mark, Tick},
};

/// A message is known by the line of its sender's program that sent it.
#[derive(Clone, Copy)]
pub struct Message {
    sender: u64,
    line: u64,
}

/// A message that has been checked, and needs a link.
pub struct Outgoing {
    message: Message,
    /// The sender's index in its node.
    slot: usize,
    receiver: u64,
    across: Face,
    bytes: u128,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Link {
    Network,
    Intranode,
}

impl<S: Fn(&Subdomain, u64) -> Option<Step>> Replay<'_, S> {
    /// Checks that a rank has the points that it sends.
    pub(super) fn prepare(
        &mut self,
        from: &Subdomain,
        node: &mut Node,
        across: Face,
        region: &Region,
        now: Tick,
    ) -> Result<Outgoing, Halt> {
        self.log.event()?;
        let (sender, slot) = (from.rank, self.decomposition.seat(from.rank).slot);
        let Some((receiver, _)) = self.decomposition.neighbour(from, across) else {
            self.log.violation("grid", Some(now), || format!("rank {sender} has no neighbour on the {across}"));
            return Err(Halt::Broken);
        };
        let rank = &mut node.ranks[slot];
        // Step 2 is written over step 0.
        if rank.step > 1 || !self.frame(from).holds(rank.fresh, region) {
            let fault = format!("sends {} without having all of it at step 0", self.decomposition.show(region));
            return Err(self.stale(sender, Some(now), fault));
        }
        let bytes = self.bytes(region);
        rank.sent_bytes += bytes;
        Ok(Outgoing { message: Message { sender, line: node.line }, slot, receiver, across, bytes })
    }

    /// Sends the messages of one line. Those that leave the node go as one transfer.
    pub(super) fn send(&mut self, node: &mut Node, mut messages: Vec<Outgoing>, now: Tick) {
        node.in_flight += messages.len();
        let decomposition = self.decomposition;
        let stays = |outgoing: &mut Outgoing| decomposition.seat(outgoing.receiver).node == node.number;
        for outgoing in messages.extract_if(.., stays) {
            let during = node.ranks[outgoing.slot].link.serve(now, self.message_time(Link::Intranode, outgoing.bytes));
            self.dispatch(&[outgoing], Link::Intranode, node.number, during);
        }
        if !messages.is_empty() {
            let bytes = messages.iter().map(|outgoing| outgoing.bytes).sum();
            node.network_bytes += bytes;
            let during = node.link.serve(now, self.message_time(Link::Network, bytes));
            self.dispatch(&messages, Link::Network, node.number, during);
        }
    }

    /// Queues the arrival of messages that travel together, and shows them on the timeline.
    fn dispatch(&mut self, messages: &[Outgoing], link: Link, node: u64, during: Range<Tick>) {
        self.arrivals.entry(during.end).or_default().extend(messages.iter().map(|outgoing| outgoing.message));
        if !self.is_shown(node) {
            return;
        }
        let is_shared = link == Link::Network && self.problem.ranks_on_node() > 1;
        let lane = || match is_shared {
            true => format!("node {node} network"),
            false => format!("rank {} link", messages[0].message.sender),
        };
        let label = |messages: &[Outgoing]| {
            let size = format::bytes(messages.iter().map(|outgoing| outgoing.bytes as f64).sum());
            let to = match messages {
                [only] => format!("rank {}", only.receiver),
                _ => plural(messages.len() as u64, "rank"),
            };
            format!("{size} to {to}, {}", messages[0].across)
        };
        let activity = Activity::Send;
        self.log.mark(|| Mark::Span { lane: lane(), activity, label: label(messages), during: during.clone() });
        for single in messages.chunks(1) {
            let receiver = single[0].receiver;
            if self.is_shown(self.decomposition.seat(receiver).node) {
                self.log.mark(|| Mark::Message {
                    from: lane(),
                    to: format!("rank {receiver}"),
                    label: label(single),
                    during: during.clone(),
                });
            }
        }
    }

    pub(super) fn deliver(&mut self, Message { sender, line }: Message, now: Tick) -> Result<(), Halt> {
        let from = self.decomposition.subdomain(sender);
        let Some(Step::Send { across, region }) = (self.steps)(&from, line) else {
            unreachable!("only a send makes a message")
        };
        let (receiver, shift) = self.decomposition.neighbour(&from, across).expect("checked when sent");
        let (to, axis) = (self.decomposition.subdomain(receiver), across.axis);
        let shifted = region.spanning(axis, region.start[axis] + shift, region.end[axis] + shift);
        let filled = self.frame(&to).filled_by(&shifted);

        let seat = self.decomposition.seat(receiver);
        if let Some(node) = &mut self.nodes[seat.node as usize] {
            let rank = &mut node.ranks[seat.slot];
            rank.fresh.add(filled);
            rank.received |= bit(across.opposite());
            if rank.awaits.take_if(|&mut awaited| awaited == bit(across.opposite())).is_some() {
                node.receiving -= 1;
                self.advance(seat.node, now)?;
            }
        }
        let home = self.decomposition.seat(sender).node;
        self.nodes[home as usize].as_mut().expect("a node outlasts its messages").in_flight -= 1;
        self.advance(home, now)
    }

    fn message_time(&mut self, link: Link, bytes: u128) -> Tick {
        let machine = &self.problem.machine;
        let figures = if link == Link::Network { &machine.network } else { &machine.intranode };
        *self.message_times.entry((link, bytes)).or_insert_with(|| {
            let on_wire = whole(bytes) / &figures.bandwidth.0 * whole(PICOS_PER_SECOND);
            figures.latency.picos() + on_wire.round().to_integer().to_u128().expect("within the limits")
        })
    }
}

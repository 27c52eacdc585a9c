//! The disk's contents: where each record lies, which sweep wrote it, and how many share a position.

use std::collections::{HashMap, hash_map::Entry};

use itertools::iproduct;

use super::{groups::Grouping, log_violation, table};
use crate::{
    base::{
        exact::{Exact, whole},
        format::plural,
    },
    kinds::disk_sweep::{
        problem::Scheme,
        steps::{Action, Side, Step, Sweep, lap_slots, orient},
    },
    sim::{Halt, Log, Tick},
};

/// A block or a group, named as the sweep that wrote it sees the mesh.
#[derive(Clone, Copy)]
struct RecordId {
    /// How many sweeps have updated the data: 0 for what the first sweep finds.
    version: usize,
    /// The side of a group; a block has none.
    side: Option<Side>,
    line: u64,
    index: u64,
}

#[derive(Clone, Copy, Default)]
struct Record {
    position: u64,
    /// The record is live until this many more reads have taken it.
    reads_left: u32,
    version: Option<u8>,
}

pub struct Disk {
    scheme: Scheme,
    grouping: Grouping,
    /// The sweep that writes each version, and then the one that would read the last.
    writers: Vec<Sweep>,
    /// The blocks, then two versions of the groups: a line writes its own before its neighbour reads the old ones.
    records: Vec<Record>,
    groups_a_side: u64,
    /// The live records at each position in use. A lap may have far more slots than there are records.
    live_at: HashMap<u64, u64>,
    /// The most records that have been live at one position, and that position.
    fullest: (u64, u64),
    /// The write that reached that peak, or `None` if the disk began with it.
    fullest_write: Option<Step>,
}

impl Disk {
    /// The disk as the pattern's last sweep leaves it. `sweeps` is a cycle, and the first of the next.
    pub fn new(scheme: &Scheme, sweeps: &[Sweep]) -> Result<Self, Halt> {
        let groups_a_side = sweeps.iter().fold(0, |most, sweep| most.max(sweep.lines * sweep.groups));
        let mut disk = Self {
            scheme: *scheme,
            grouping: Grouping { edges: scheme.group_edges },
            writers: [&[sweeps[sweeps.len() - 2]], sweeps, &[sweeps[1]]].concat(),
            records: table(sweeps[0].lines * sweeps[0].blocks + 4 * groups_a_side)?,
            groups_a_side,
            live_at: HashMap::new(),
            fullest: (0, 0),
            fullest_write: None,
        };
        for id in disk.ids(0) {
            if disk.reads_to_come(id) > 0 {
                disk.write(id, disk.home(id));
            }
        }
        Ok(disk)
    }

    pub fn transfer(&mut self, step: &Step, log: &mut Log) {
        let Step { sweep, line, index, .. } = *step;
        let position = self.position(step.slot);
        let neighbour = |side| if side == Side::Upper { line - 1 } else { line + 1 };
        let new = |side| RecordId { version: sweep + 1, side, line, index };
        let old = |side, line, index| RecordId { version: sweep, side, line, index };
        let fullest = self.fullest;
        match step.action {
            Action::WriteBlock => self.write(new(None), position),
            Action::WriteGroup(side) => self.write(new(Some(side)), position),
            Action::ReadBlock if self.writers[sweep + 1].transposed => {
                self.read(old(None, index, line), position, step, log)
            }
            Action::ReadBlock => self.read(old(None, line, index), position, step, log),
            Action::ReadGroup(side) => self.read(old(Some(side), neighbour(side), index), position, step, log),
            Action::ReadEdge { side, place } => {
                // Before the turn, this sweep's lines were the blocks of a line, and its blocks the lines.
                let block = neighbour(side);
                self.read(old(Some(side), index, self.grouping.group(side, block)), position, step, log);
                let right = self.grouping.place(side, block);
                if place != right {
                    log_violation(log, "edge-address", step, || {
                        format!("takes place {place}, and the edge is in place {right}")
                    });
                }
            }
            Action::Kernel { .. } => {}
        }
        if self.fullest != fullest {
            self.fullest_write = Some(*step);
        }
    }

    fn write(&mut self, id: RecordId, position: u64) {
        let reads_left = self.reads_to_come(id);
        let entry = self.entry(id);
        self.records[entry] = Record { position, reads_left, version: Some(id.version as u8) };
        let live_at = self.live_at.entry(position).or_default();
        *live_at += 1;
        if *live_at > self.fullest.0 {
            self.fullest = (*live_at, position);
        }
        if reads_left == 0 {
            self.free(position);
        }
    }

    fn read(&mut self, id: RecordId, position: u64, step: &Step, log: &mut Log) {
        let entry = self.entry(id);
        let record = &mut self.records[entry];
        if record.version != Some(id.version as u8) {
            return log_violation(log, "stale-record", step, || "finds nothing that the sweep before wrote".into());
        }
        let lies = record.position;
        if lies != position {
            let fault =
                || format!("finds another record: the heads are at position {position}, and its own is at {lies}");
            log_violation(log, "wrong-record", step, fault);
        }
        record.reads_left -= 1;
        if record.reads_left == 0 {
            self.free(lies);
        }
    }

    fn free(&mut self, position: u64) {
        if let Entry::Occupied(mut live_at) = self.live_at.entry(position) {
            *live_at.get_mut() -= 1;
            if *live_at.get() == 0 {
                live_at.remove();
            }
        }
    }

    /// How many reads of the next sweep need this record.
    fn reads_to_come(&self, id: RecordId) -> u32 {
        let Some(side) = id.side else { return 1 };
        let (writer, reader) = (&self.writers[id.version], &self.writers[id.version + 1]);
        // Edges on the boundary of the mesh have no reader.
        let boundary = if side == Side::Upper { reader.lines } else { 1 };
        if reader.transposed {
            let members = self.grouping.members(side, id.index, writer.blocks);
            (members.end - members.start) as u32 - u32::from(members.contains(&boundary))
        } else {
            u32::from(id.line != boundary)
        }
    }

    /// No read follows the last sweep, so its records are checked against the layout, which closes the cycle.
    pub fn check_layout(&self, log: &mut Log) {
        let version = self.writers.len() - 2;
        for id in self.ids(version) {
            let (lies, home) = (self.records[self.entry(id)].position, self.home(id));
            if lies != home {
                log.violation("wrong-record", None, || {
                    let what = id.side.map_or("block".into(), |side| format!("{side} group"));
                    let RecordId { line, index, .. } = id;
                    format!("sweep {version} leaves {what} {index} of line {line} at position {lies}, not at {home}")
                });
            }
        }
    }

    /// The tracks in use, checked against `limit` under the rule `disk-capacity`.
    pub fn tracks(&self, limit: u64, log: &mut Log) -> Exact {
        let (records, position) = self.fullest;
        let tracks = u128::from(records) * u128::from(self.scheme.joined_tracks);
        if !log.margin("disk-capacity", whole(tracks), whole(limit), "tracks") {
            let write = self.fullest_write.as_ref();
            log.violation("disk-capacity", write.map(|step| step.slot), || {
                let when = write.map_or("from the start".into(), |step| format!("with {step} in {}", step.when()));
                let (records, tracks) = (plural(records, "live record"), plural(tracks, "track"));
                format!("position {position} has {records} {when}, on {tracks}; the disk has {limit}")
            });
        }
        whole(tracks)
    }

    /// Every record of one version.
    fn ids(&self, version: usize) -> impl Iterator<Item = RecordId> + use<> {
        let Sweep { lines, blocks, groups, .. } = self.writers[version];
        [(None, blocks), (Some(Side::Upper), groups), (Some(Side::Lower), groups)].into_iter().flat_map(
            move |(side, count)| {
                iproduct!(1..=lines, 1..=count).map(move |(line, index)| RecordId { version, side, line, index })
            },
        )
    }

    /// Where the layout puts a record. Each sweep shifts the whole layout by 2T − 1 slots.
    fn home(&self, id: RecordId) -> u64 {
        let period = self.scheme.period_slots;
        let unmoved = match id.side {
            None => (id.line + id.index) * period + 2,
            Some(Side::Upper) => (id.line - 1) * period + id.index - 1,
            Some(Side::Lower) => id.line * period + id.index - 1,
        };
        self.position((unmoved + id.version as u64 * (2 * period - 1)).into())
    }

    fn position(&self, slot: Tick) -> u64 {
        (slot % Tick::from(lap_slots(&self.scheme))) as u64
    }

    fn entry(&self, id: RecordId) -> usize {
        let writer = &self.writers[id.version];
        let entry = match id.side {
            None => {
                let [row, column] = orient(writer.direction, [id.line - 1, id.index - 1]);
                let [_, columns] = orient(writer.direction, [writer.lines, writer.blocks]);
                row * columns + column
            }
            Some(side) => {
                let section = 2 * (id.version as u64 % 2) + side as u64;
                writer.lines * writer.blocks + section * self.groups_a_side + (id.line - 1) * writer.groups + id.index
                    - 1
            }
        };
        entry as usize
    }
}

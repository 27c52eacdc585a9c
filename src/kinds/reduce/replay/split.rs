//! The rules of a stream that is split: scratch takes the accumulators of exactly one stretch, and each is merged once.

use std::mem;

use super::{Held, Tracker};
use crate::{
    arrays::{
        Region,
        turn::replay::{Broken, cover::Flaw, flawed, unwritten},
    },
    base::format::plural,
    kinds::reduce::problem::Split,
};

impl Tracker<'_> {
    fn split(&self) -> Split {
        self.split.as_ref().expect("only a split stream has these steps").0
    }

    pub(super) fn save_stretch(&mut self, buffer: usize, region: Region) -> Result<(), Broken> {
        let (split, tile) = (self.split(), region[1..].to_vec());
        let mut added = match mem::replace(&mut self.held[buffer], Held::Nothing) {
            Held::Sums(held, added) if held == tile && region[0].end == region[0].start + 1 => added,
            _ => return Err(self.wrong_source(buffer, format!("the accumulators of {region:?}"))),
        };
        // With all the other stretches, they must have had each element once.
        let own = split.stretch(region[0].start);
        for others in [0..own.start, own.end..u64::MAX] {
            let stray = |_| Broken("wrong-source", format!("the accumulators of {region:?} have had another stretch"));
            added.add(self.members.within(&tile, split.axis, others)).map_err(stray)?;
        }
        if added.missing > 0 {
            return Err(Broken(
                "incomplete",
                format!("{region:?} is saved without {}", plural(added.missing, "element")),
            ));
        }
        self.turn.check_rotation(1, buffer)?;
        let (_, written) = self.split.as_mut().expect("the stream is split");
        written.add(region.clone()).map_err(|flaw| flawed(flaw, &region, "scratch"))
    }

    pub(super) fn fetch_stretch(&mut self, region: Region, buffer: usize) -> Result<(), Broken> {
        self.turn.check_rotation(0, buffer)?;
        match self.split.as_ref().map_or(0, |(_, written)| written.missing) {
            0 => self.set(buffer, 0, Held::Stretch(region)),
            missing => Err(unwritten(missing, "the scratch file of accumulators, which is now read,")),
        }
    }

    pub(super) fn merge(&mut self, from: usize, sums: usize, tile: &Region) -> Result<(), Broken> {
        let index = match &self.held[from] {
            Held::Stretch(held) if held[1..] == *tile && held[0].end == held[0].start + 1 => held[0].start,
            _ => return Err(self.wrong_source(from, format!("the accumulators of a stretch of {tile:?}"))),
        };
        let split = self.split();
        let ranks = self.members.within(tile, split.axis, split.stretch(index));
        match &mut self.held[sums] {
            Held::Sums(held, added) if held == tile => added.add(ranks).map_err(|flaw| match flaw {
                Flaw::Twice => Broken("counted-twice", format!("stretch {index} of {tile:?} is merged a second time")),
                other => flawed(other, tile, "a tile"),
            }),
            _ => Err(self.wrong_source(sums, format!("the accumulators of {tile:?}"))),
        }
    }
}

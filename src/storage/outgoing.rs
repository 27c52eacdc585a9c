//! A view's elements as they go to the disk: in the output's type, and padded to whole chunks.

use std::{ops::Range, sync::Mutex};

use super::{Conversion, Losses, Region, View, dense::run_shape, layout::volume, tiles};

/// Elements are converted or compared in pieces of this size, on the stack.
const PIECE_BYTES: usize = 16 << 10;

/// A writer's conversion, if it has one, with the count of what that has lost.
#[derive(Default)]
pub struct Converter {
    conversion: Option<Conversion>,
    losses: Mutex<Losses>,
}

impl Converter {
    pub fn new(conversion: Option<Conversion>) -> Self {
        Self { conversion, losses: Mutex::default() }
    }

    pub fn losses(&self) -> Losses {
        *self.losses.lock().expect("no holder panics")
    }

    fn count(&self, losses: Losses) {
        *self.losses.lock().expect("no holder panics") += losses;
    }
}

pub struct Outgoing<'a> {
    pub view: View<'a>,
    pub converter: &'a Converter,
    /// The output's fill value, as an element.
    pub fill: &'a [u8],
}

impl Outgoing<'_> {
    pub fn itemsize(&self) -> u64 {
        self.converter.conversion.as_ref().map_or(self.view.itemsize(), |conversion| conversion.to.size())
    }

    /// The bytes of a box, if the view holds them just as they are to be stored.
    pub fn contiguous(&mut self, bounds: &[Range<u64>]) -> Option<&mut [u8]> {
        self.view.contiguous(bounds).filter(|_| self.converter.conversion.is_none())
    }

    /// Builds the dense box `bounds` in `bytes`. Each element is to be copied once, since its losses are counted.
    pub fn copy_to(&self, bounds: &Region, mut bytes: &mut [u8]) {
        let Some(conversion) = &self.converter.conversion else { return self.view.copy_to(bounds, bytes, self.fill) };
        let (mut original, mut losses) = ([0; PIECE_BYTES], Losses::default());
        for piece in self.pieces(bounds) {
            let converted = bytes.split_off_mut(..(volume(&piece) * self.itemsize()) as usize);
            losses += self.convert(conversion, &piece, &mut original, converted.expect("the bytes hold the box"));
        }
        self.converter.count(losses);
    }

    /// Whether every element is the fill value. If so they need no copy, and their losses are counted here.
    pub fn is_all_fill(&mut self) -> bool {
        let (mut original, mut copy) = ([0; PIECE_BYTES], [0; PIECE_BYTES]);
        let (fill, itemsize, mut losses) = (self.fill, self.itemsize(), Losses::default());
        for piece in self.pieces(&self.view.region().clone()) {
            // An element that is larger than a piece is always contiguous.
            let bytes: &[u8] = match self.contiguous(&piece) {
                Some(bytes) => bytes,
                None => {
                    let copy = &mut copy[..(volume(&piece) * itemsize) as usize];
                    match &self.converter.conversion {
                        Some(conversion) => losses += self.convert(conversion, &piece, &mut original, copy),
                        None => self.view.copy_to(&piece, copy, fill),
                    }
                    copy
                }
            };
            // The first element is the fill value, and each is the same as the next.
            if !bytes.starts_with(fill) || bytes[fill.len()..] != bytes[..bytes.len() - fill.len()] {
                return false;
            }
        }
        self.converter.count(losses);
        true
    }

    fn convert(&self, conversion: &Conversion, piece: &Region, spare: &mut [u8], converted: &mut [u8]) -> Losses {
        let original = &mut spare[..(volume(piece) * self.view.itemsize()) as usize];
        self.view.copy_to(piece, original, &conversion.padding);
        conversion.apply(original, converted)
    }

    /// Cuts a dense box into boxes that follow one another in it.
    fn pieces(&self, bounds: &Region) -> impl Iterator<Item = Region> + use<> {
        let widest = self.itemsize().max(self.view.itemsize());
        tiles(bounds.clone(), run_shape(bounds, bounds, widest, PIECE_BYTES as u64))
    }
}

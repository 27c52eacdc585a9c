//! The solver's formulas: what a shape costs, and how many lines each box puts in each set.
//!
//! Here axis 0 is always the fastest, and axes that the problem lacks have length 1.

use itertools::{Itertools, iproduct};
use num_integer::Integer;

use super::problem::{MAX_ADDRESS, MAX_AXES, Problem, Scheme};
use crate::base::{exact::whole, metrics::Claim};

pub type PerAxis = [u64; MAX_AXES];

/// A problem's constants, worked out once.
pub struct Model<'a> {
    pub problem: &'a Problem,
    pub sets: u64,
    pub ways: u64,
    pub line: u64,
    pub itemsize: u64,
    pub axes: usize,
    unpadded: PerAxis,
    /// The different boxes, and which of them each array keeps.
    pub boxes: Vec<KeptBox>,
    pub box_of: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeptBox {
    pub keep: PerAxis,
    pub at: PerAxis,
}

/// A padded shape. Shapes order by their cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    /// The objective if there are no gaps.
    pub extra_bytes: u64,
    pub pads: PerAxis,
    /// In bytes.
    strides: PerAxis,
    /// From the start of one array to the start of the next, with no gap.
    pub array_lines: u64,
    /// The shifts are the multiples of this many bytes that are under a line, and there are `shifts` of them.
    pub shift_bytes: u64,
    pub shifts: u64,
}

/// A box's lines in an array that starts in set 0. A *cell* is one set at one shift, numbered set × shifts + shift.
/// Each entry is a cell and its lines, and cells with none are left out.
pub type Footprint = Vec<(u32, u32)>;

/// A box has too many lines in one set, and would with any other padding of the axes from `axis` on.
pub struct SelfConflict {
    pub axis: usize,
}

/// The lines that want each set: a row for each shift.
pub struct Loads(pub Vec<Vec<u64>>);

impl<'a> Model<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let kept = problem.arrays.iter().map(|array| KeptBox {
            keep: fastest_first(problem, &array.keep, 1),
            at: fastest_first(problem, &array.at, 0),
        });
        let boxes = kept.clone().unique().collect_vec();
        Self {
            problem,
            sets: problem.cache.sets(),
            ways: problem.cache.ways.0,
            line: problem.cache.line.0,
            itemsize: problem.dtype.itemsize(),
            axes: problem.shape.len(),
            unpadded: fastest_first(problem, &problem.shape, 1),
            box_of: kept.filter_map(|kept| boxes.iter().position(|&other| other == kept)).collect(),
            boxes,
        }
    }

    pub fn arrays(&self) -> u64 {
        self.box_of.len() as u64
    }

    /// The shape with so many more elements on each axis, unless its arrays would end past the last address.
    pub fn shape(&self, pads: PerAxis) -> Option<Shape> {
        let mut strides = [0; MAX_AXES];
        let mut array_bytes = self.itemsize;
        for axis in 0..MAX_AXES {
            strides[axis] = array_bytes;
            array_bytes = array_bytes.checked_mul(self.unpadded[axis] + pads[axis])?;
        }
        if array_bytes > MAX_ADDRESS / self.arrays() {
            return None;
        }
        let array_lines = array_bytes.div_ceil(self.line);
        let end = (self.arrays() - 1) * array_lines * self.line + array_bytes;
        // The slower axes' strides are multiples of the first of them.
        let row_move = if self.axes > 1 { strides[1] } else { 0 };
        let shift_bytes = self.line.gcd(&(self.problem.step * self.itemsize)).gcd(&row_move);
        let (extra_bytes, shifts) = (end - self.unpadded_bytes(), self.line / shift_bytes);
        Some(Shape { extra_bytes, pads, strides, array_lines, shift_bytes, shifts })
    }

    fn unpadded_bytes(&self) -> u64 {
        self.arrays() * self.unpadded.iter().product::<u64>() * self.itemsize
    }

    /// The scheme of a shape, with gaps that are given in lines.
    pub fn scheme(&self, shape: &Shape, gaps: &[u64]) -> Scheme {
        let mut padded = self.problem.shape.clone();
        for (axis, pad) in self.problem.axes_fastest_first().into_iter().zip(shape.pads) {
            padded[axis] += pad;
        }
        Scheme { shape: padded, gaps: gaps.iter().map(|lines| lines * self.line).collect() }
    }

    /// The shape of a scheme that was admitted and passes the rule `shape`.
    fn shape_of(&self, scheme: &Scheme) -> Shape {
        let padded = fastest_first(self.problem, &scheme.shape, 1);
        let pads = std::array::from_fn(|axis| padded[axis] - self.unpadded[axis]);
        self.shape(pads).expect("an admitted scheme ends before the last address")
    }

    pub fn extra_bytes(&self, scheme: &Scheme) -> u64 {
        self.shape_of(scheme).extra_bytes + scheme.gaps.iter().sum::<u64>()
    }

    /// At some shift the boxes have at least this many lines. Only the fastest axis's padding changes it.
    pub fn least_lines(&self, shape: &Shape) -> u64 {
        // Every row meets every shift, so the sum over the shifts is the same for each row of a box.
        let over_all_shifts = |&KeptBox { keep, at }: &KeptBox| {
            let (row_bytes, rows) = (keep[0] * self.itemsize, keep[1..].iter().product::<u64>());
            let rows_may_share_lines = rows > 1 && shape.strides[1] - row_bytes < self.line;
            if rows_may_share_lines {
                return u128::from(shape.shifts * (rows * row_bytes).div_ceil(self.line));
            }
            let row_lines = |shift: u64| {
                let offset = (at[0] * self.itemsize + shift * shape.shift_bytes) % self.line;
                (offset + row_bytes).div_ceil(self.line)
            };
            u128::from(rows) * u128::from((0..shape.shifts).map(row_lines).sum::<u64>())
        };
        let sums = self.boxes.iter().map(over_all_shifts).collect_vec();
        self.box_of.iter().map(|&kept| sums[kept]).sum::<u128>().div_ceil(shape.shifts.into()) as u64
    }

    /// The least of [`Self::least_lines`] over the family.
    pub fn least_lines_in_any_shape(&self) -> u64 {
        // After a line of padding no rows share a line, and within one more line every set of shifts occurs.
        let pads = if self.axes > 1 { self.sets.min(2) * self.line / self.itemsize } else { 1 };
        let shapes = (0..pads).filter_map(|pad| self.shape([pad, 0, 0, 0]));
        shapes.map(|shape| self.least_lines(&shape)).min().unwrap_or(0)
    }

    pub fn cache_lines(&self) -> u64 {
        self.sets * self.ways
    }

    /// A footprint for each of `boxes`, unless one has more than `most` lines in a set.
    pub fn footprints(&self, shape: &Shape, most: u64) -> Result<Vec<Footprint>, SelfConflict> {
        let mut lines_in_set = vec![0; self.sets as usize];
        let footprint = |kept: &KeptBox| {
            let mut footprint = Footprint::new();
            for shift in 0..shape.shifts {
                self.count_lines(shape, kept, shift * shape.shift_bytes, most, &mut lines_in_set)?;
                let cells = (shift as u32..).step_by(shape.shifts as usize);
                let entries = cells.zip(lines_in_set.iter_mut().map(std::mem::take));
                footprint.extend(entries.filter(|&(_, lines)| lines > 0));
            }
            Ok(footprint)
        };
        self.boxes.iter().map(footprint).collect()
    }

    /// Adds a box's lines at one shift to `lines_in_set`.
    fn count_lines(
        &self,
        shape: &Shape,
        &KeptBox { keep, at }: &KeptBox,
        shift: u64,
        most: u64,
        lines_in_set: &mut [u32],
    ) -> Result<(), SelfConflict> {
        let (strides, line_bits) = (shape.strides, self.line.ilog2());
        let corner = shift + (0..MAX_AXES).map(|axis| at[axis] * strides[axis]).sum::<u64>();
        // Rows come in the order of their addresses, so a row can share a line only with the one before.
        let mut next_line = 0;
        for (volume, plane) in iproduct!(0..keep[3], 0..keep[2]) {
            for row in 0..keep[1] {
                let start = corner + volume * strides[3] + plane * strides[2] + row * strides[1];
                let first_line = next_line.max(start >> line_bits);
                next_line = (start + keep[0] * self.itemsize + self.line - 1) >> line_bits;
                let mut set = (first_line % self.sets) as usize;
                for _ in first_line..next_line {
                    lines_in_set[set] += 1;
                    if u64::from(lines_in_set[set]) > most {
                        let axis = if volume > 0 { 3 } else { 1 + usize::from(plane > 0) };
                        return Err(SelfConflict { axis });
                    }
                    set = if set + 1 == lines_in_set.len() { 0 } else { set + 1 };
                }
            }
        }
        Ok(())
    }

    /// The loads of any scheme that passes `shape` and `alignment`.
    pub fn loads(&self, scheme: &Scheme) -> Loads {
        let shape = self.shape_of(scheme);
        let footprints = self.footprints(&shape, u64::MAX).unwrap_or_default();
        let mut loads = vec![vec![0; self.sets as usize]; shape.shifts as usize];
        let mut first_line = 0;
        for (array, &kept) in self.box_of.iter().enumerate() {
            for &(cell, lines) in &footprints[kept] {
                let (set, shift) = u64::from(cell).div_rem(&shape.shifts);
                loads[shift as usize][((first_line + set) % self.sets) as usize] += u64::from(lines);
            }
            first_line += shape.array_lines + scheme.gap_after(array) / self.line;
        }
        Loads(loads)
    }

    pub fn claim(&self, scheme: &Scheme) -> Claim {
        let (loads, extra_bytes) = (self.loads(scheme), self.extra_bytes(scheme));
        Claim::default()
            .exactly("extra_bytes", whole(extra_bytes))
            .exactly("total_bytes", whole(self.unpadded_bytes() + extra_bytes))
            .exactly("kept_lines", whole(loads.kept_lines()))
            .exactly("fullest_set_lines", whole(loads.fullest_set()))
            .exactly("misses", whole(loads.misses(self.ways)))
    }
}

impl Loads {
    pub fn kept_lines(&self) -> u64 {
        self.0.iter().map(|sets| sets.iter().sum()).fold(0, u64::max)
    }

    pub fn fullest_set(&self) -> u64 {
        self.0.iter().flatten().copied().fold(0, u64::max)
    }

    /// In a set with too many lines, each is evicted just before its turn comes again, so all of them miss.
    pub fn misses(&self, ways: u64) -> u64 {
        self.0.iter().map(|sets| sets.iter().filter(|&&lines| lines > ways).sum()).fold(0, u64::max)
    }
}

fn fastest_first(problem: &Problem, values: &[u64], missing: u64) -> PerAxis {
    let axes = problem.axes_fastest_first();
    std::array::from_fn(|rank| axes.get(rank).map_or(missing, |&axis| values[axis]))
}

//! What each rank does in one exchange and its steps, made on demand.

use super::{
    decomposition::{Decomposition, Face, Region, Side, Subdomain},
    problem::{Problem, Scheme, Stencil},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Starts to send points of step 0 to the neighbour across a face.
    Send { across: Face, region: Region },
    /// Waits until all the messages that the node has sent have arrived.
    Flush,
    /// Waits for the message from across a face.
    Receive { across: Face },
    /// Has the processor bring a region to a time step, except for the points that are there already.
    Compute { step: u64, region: Region },
}

/// All ranks run one program, and skip the lines that concern a neighbour they lack.
pub struct Program<'a> {
    decomposition: Decomposition<'a>,
    steps: u64,
    corners: bool,
    /// The lines before the time steps.
    exchange: Vec<Line>,
}

#[derive(Clone, Copy)]
enum Line {
    Interior,
    Send(Face),
    Flush,
    Receive(Face),
}

impl<'a> Program<'a> {
    /// The scheme must have no thin block.
    pub fn new(problem: &'a Problem, scheme: &'a Scheme) -> Self {
        let decomposition = Decomposition::new(problem, scheme);
        let corners = problem.stencil == Stencil::Box || scheme.steps_per_exchange > 1;
        let axes: Vec<_> = cut_axes(decomposition).collect();
        let mut exchange = Vec::from_iter(scheme.overlap.then_some(Line::Interior));
        // Corners are passed on, so then each axis must end before the next begins.
        for together in axes.chunks(if corners { 1 } else { decomposition.axes.len() }) {
            for &axis in together {
                exchange.extend(Face::both(axis).map(Line::Send));
                exchange.push(Line::Flush);
            }
            exchange.extend(together.iter().flat_map(|&axis| Face::both(axis)).map(Line::Receive));
        }
        Self { decomposition, steps: scheme.steps_per_exchange, corners, exchange }
    }

    pub fn lines(&self) -> u64 {
        self.steps.saturating_add(self.exchange.len() as u64)
    }

    /// How many messages and computations all the ranks have between them.
    pub fn events(&self) -> u128 {
        let ranks: u128 = self.decomposition.grid.iter().map(|&ranks| u128::from(ranks)).product();
        let events = |line: &Line| match *line {
            Line::Interior => ranks,
            Line::Send(Face { axis, .. }) if self.decomposition.axes[axis].periodic => ranks,
            Line::Send(Face { axis, .. }) => ranks - ranks / u128::from(self.decomposition.grid[axis]),
            Line::Flush | Line::Receive(_) => 0,
        };
        self.exchange.iter().map(events).sum::<u128>() + ranks * u128::from(self.steps)
    }

    /// What a rank does at a line, if anything.
    pub fn step(&self, subdomain: &Subdomain, line: u64) -> Option<Step> {
        let all = self.decomposition.axes.len();
        match self.exchange.get(line as usize) {
            Some(Line::Interior) => Some(Step::Compute { step: 1, region: self.widened(subdomain, all, -1) }),
            Some(&Line::Send(across)) => self
                .decomposition
                .has_neighbour(subdomain, across)
                .then(|| Step::Send { across, region: self.edge(subdomain, across) }),
            Some(Line::Flush) => Some(Step::Flush),
            Some(&Line::Receive(across)) => {
                self.decomposition.has_neighbour(subdomain, across).then_some(Step::Receive { across })
            }
            None => {
                let step = line - self.exchange.len() as u64 + 1;
                Some(Step::Compute { step, region: self.widened(subdomain, all, (self.steps - step) as i64) })
            }
        }
    }

    /// The points that a neighbour needs, with the halos of earlier axes if corners travel.
    fn edge(&self, subdomain: &Subdomain, Face { axis, side }: Face) -> Region {
        let region = self.widened(subdomain, if self.corners { axis } else { 0 }, self.steps as i64);
        let (start, end) = (region.start[axis], region.end[axis]);
        let depth = (self.steps * self.decomposition.axes[axis].depth) as i64;
        match side {
            Side::Low => region.spanning(axis, start, start + depth),
            Side::High => region.spanning(axis, end - depth, end),
        }
    }

    /// The block, moved out by `times` the stencil's depth toward each neighbour along the first `axes` axes.
    fn widened(&self, subdomain: &Subdomain, axes: usize, times: i64) -> Region {
        let mut region = subdomain.block;
        for face in (0..axes).flat_map(Face::both).filter(|&face| self.decomposition.has_neighbour(subdomain, face)) {
            let by = times * self.decomposition.axes[face.axis].depth as i64;
            match face.side {
                Side::Low => region.start[face.axis] -= by,
                Side::High => region.end[face.axis] += by,
            }
        }
        region
    }
}

fn cut_axes(decomposition: Decomposition) -> impl Iterator<Item = usize> {
    (0..decomposition.axes.len())
        .filter(move |&axis| decomposition.grid[axis] > 1 && decomposition.axes[axis].depth > 0)
}

//! A tree of branch and bound, cut into subtrees that different threads can explore.

use super::{
    super::model::Time,
    state::{Job, State},
};

/// A subtree gets at least this many steps of a turn.
const LEAST_SHARE: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// No schedule both meets the deadline and beats the best one.
    Exhausted,
    Paused,
}

/// A depth-first search that can pause.
pub trait Explore: Clone + Send {
    /// Goes on for about `steps`. Until a restart, `deadline` must not rise from call to call.
    fn explore(&mut self, state: &mut State, deadline: Time, steps: u64) -> Ending;

    /// Goes back to the root, for a run of about `steps`.
    fn restart(&mut self, steps: u64);

    /// Gives away the unexplored node that is nearest to the root, if it has another to go on with.
    fn split(&mut self) -> Option<Self>;

    /// How many subtrees memory allows at a time.
    fn most_subtrees(&self) -> usize;
}

pub struct Forest<T> {
    /// Together they hold all that is still to be explored.
    subtrees: Vec<(T, Ending)>,
}

impl<T: Explore> Forest<T> {
    pub fn new(tree: T) -> Self {
        Self { subtrees: vec![(tree, Ending::Paused)] }
    }

    pub fn is_exhausted(&self) -> bool {
        self.subtrees.iter().all(|&(_, ending)| ending == Ending::Exhausted)
    }

    pub fn restart(&mut self, steps: u64) {
        self.subtrees.truncate(1);
        let (tree, ending) = &mut self.subtrees[0];
        tree.restart(steps);
        *ending = Ending::Paused;
    }

    /// A job for each subtree, with about `steps` in all. The forest must not be exhausted.
    pub fn jobs(&mut self, steps: u64) -> Vec<Job<'_>> {
        self.subtrees.retain(|&(_, ending)| ending == Ending::Paused);
        let wanted = self.subtrees[0].0.most_subtrees().min((steps / LEAST_SHARE) as usize);
        let mut index = 0;
        while index < self.subtrees.len() && self.subtrees.len() < wanted {
            let part = self.subtrees[index].0.split();
            self.subtrees.extend(part.map(|part| (part, Ending::Paused)));
            index += 1;
        }
        let share = steps.div_ceil(self.subtrees.len() as u64);
        let subtrees = self.subtrees.iter_mut();
        subtrees
            .map(|(tree, ending)| Job::new(share, move |state| *ending = tree.explore(state, Time::MAX, share)))
            .collect()
    }
}

//! Which ranks of the grid each node runs.

use itertools::Itertools;
use serde_json::Map;

use super::{
    decomposition::Decomposition,
    problem::{Problem, Scheme},
};
use crate::report::Table;

/// A result must stay small enough to be read back as a scheme file.
pub const MAX_LISTED_RANKS: u64 = 1 << 17;

/// A row for each node, if ranks share one.
pub fn table(problem: &Problem, scheme: &Scheme) -> Option<Table> {
    if problem.ranks_on_node() == 1 || problem.ranks > MAX_LISTED_RANKS {
        return None;
    }
    let decomposition = Decomposition::new(problem, scheme);
    let row = |node: u64| {
        let ranks = runs(decomposition.ranks_of(node).map(|subdomain| subdomain.rank));
        Map::from_iter([("node".into(), node.into()), ("ranks".into(), ranks.into())])
    };
    Some(Table { key: "rank_order", rows: (0..problem.nodes()).map(row).collect() })
}

/// `0-3,8,10-11`, as launchers write it.
fn runs(ranks: impl Iterator<Item = u64>) -> String {
    let single = ranks.map(|rank| (rank, rank));
    let joined = single.coalesce(|run, next| if run.1 + 1 == next.0 { Ok((run.0, next.1)) } else { Err((run, next)) });
    joined.map(|(first, last)| if first == last { first.to_string() } else { format!("{first}-{last}") }).join(",")
}

//! What lies past the array's edge.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What lies past the array's edge, by SciPy's names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Boundary {
    /// `d c b a | a b c d | d c b a`
    #[default]
    Reflect,
    /// `d c b | a b c d | c b a`
    Mirror,
    /// `a a a a | a b c d | d d d d`
    Nearest,
    /// `a b c d | a b c d | a b c d`
    Wrap,
    /// `k k k k | a b c d | k k k k`, where k is `fill`.
    Constant,
}

impl Boundary {
    /// The point of an axis of `length` whose value stands at `index`, or `None` for the fill value.
    #[inline]
    pub fn source(self, index: i64, length: i64) -> Option<i64> {
        if (0..length).contains(&index) {
            return Some(index);
        }
        let fold = |period: i64, turn: i64| {
            let phase = index.rem_euclid(period.max(1));
            if phase < length { phase } else { turn - phase }
        };
        match self {
            Self::Reflect => Some(fold(2 * length, 2 * length - 1)),
            Self::Mirror => Some(fold(2 * length - 2, 2 * length - 2)),
            Self::Nearest => Some(index.clamp(0, length - 1)),
            Self::Wrap => Some(index.rem_euclid(length)),
            Self::Constant => None,
        }
    }
}

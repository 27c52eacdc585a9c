//! The machine of the kinds that run on many nodes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bytes, Rate, Seconds};

pub const DEFAULT_MACHINE: &str = "cluster";

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    /// The memory of each node.
    pub memory: Bytes,
    pub network: Network,
    /// Between two ranks of one node. Only `halo` with `ranks_per_node` uses it.
    // Left out of other problems' digests, so that their stored batch results stay valid.
    #[serde(skip_serializing)]
    pub intranode: Network,
}

/// A message costs `latency` + its size / `bandwidth`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Network {
    pub latency: Seconds,
    pub bandwidth: Rate,
}

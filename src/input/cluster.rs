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
}

/// A message costs `latency` + its size / `bandwidth`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Network {
    pub latency: Seconds,
    pub bandwidth: Rate,
}

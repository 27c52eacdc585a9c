//! The memory of a task, which schedulers and workflow languages often count in gigabytes.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::exact::whole,
    input::{Bytes, Decimal},
};

/// A bare number under this that has a fraction was not meant as bytes. A larger one may be the result of a division.
const LEAST_ROUNDED: u64 = 4096;

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "Bytes")]
pub struct TaskMemory(pub Bytes);

impl FromStr for TaskMemory {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(Decimal(number)) if !number.is_integer() && number < whole(LEAST_ROUNDED) => {
                Err(format!("`{text}` has no unit, and is no whole number of bytes: write one like {text} GiB"))
            }
            _ => text.parse().map(Self),
        }
    }
}

impl TryFrom<String> for TaskMemory {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

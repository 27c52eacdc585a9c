//! The fields that say which of a dataset's variables a problem is about.

use serde::Deserialize;

use crate::{
    arrays::DatasetKind,
    base::error::Result,
    input::{Document, OneOrMany, Shaped},
};

pub struct Selection {
    pub variables: Option<Vec<String>>,
    /// Whether the output has only those, and their coordinates.
    pub drops_others: bool,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Others {
    Copy,
    Drop,
}

impl Selection {
    pub const KEYS: [&str; 2] = ["variables", "others"];

    pub fn read<K: DatasetKind>(document: &Document) -> Result<Self> {
        let variables = document.field::<Option<OneOrMany<String>>>("variables")?.map(|listed| match listed {
            Shaped::Scalar(one) => vec![one],
            Shaped::List(many) => many,
            Shaped::Mapping(never) => match never {},
        });
        match document.field::<Option<Others>>("others")? {
            Some(_) if variables.is_none() => Err(document.error("others", "this needs `variables`")),
            Some(Others::Copy) if K::SELECTS_VARIABLES => {
                Err(document.error("others", "to copy every variable, leave out `variables`"))
            }
            others => Ok(Self { variables, drops_others: K::SELECTS_VARIABLES || others == Some(Others::Drop) }),
        }
    }
}

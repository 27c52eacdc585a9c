//! The attributes of NetCDF and HDF5 as JSON, with the values that netCDF4 gives them in Python.

use serde_json::{Map, Value};

use crate::storage::{Dtype, Number, dtype::Scalar, json};

/// JSON takes some hundred bytes of memory for each number.
const MAX_VALUES: usize = 1 << 16;

#[derive(Default)]
pub struct Attributes {
    pub values: Map<String, Value>,
    /// Whether `scale_factor`, and `add_offset` if there is one, are float32.
    pub float32_packing: bool,
    float64_packing: bool,
}

impl Attributes {
    pub fn insert_numbers(&mut self, name: String, dtype: &Dtype, bytes: &[u8]) -> Result<(), String> {
        let elements = bytes.chunks_exact(dtype.size() as usize);
        if elements.len() > MAX_VALUES {
            return Err(format!("the attribute `{name}` is past the limit of {MAX_VALUES} values"));
        }
        if name == "scale_factor" || name == "add_offset" {
            self.float64_packing |= dtype.number() != Some(Number::F32);
            self.float32_packing = !self.float64_packing && (self.float32_packing || name == "scale_factor");
        }
        let numbers = elements.map(|element| match dtype.load(element) {
            Scalar::Int(value) if dtype.number() == Some(Number::Bool) => Value::from(value != 0),
            other => json::number(other),
        });
        self.insert(name, numbers.collect());
        Ok(())
    }

    /// One value stands alone, and any other number of them is a list.
    pub fn insert(&mut self, name: String, values: Vec<Value>) {
        let value = <[Value; 1]>::try_from(values).map_or_else(Value::Array, |[only]| only);
        self.values.insert(name, value);
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "")
}

//! What an output keeps of its input's metadata, whatever the two formats, and how it changes the type.

use super::{
    Conversion, Dtype, Metadata, Stored,
    dtype::Scalar,
    layout::permuted,
    packing::{self, FILL_VALUE, MISSING_VALUE},
};

/// Attributes that describe the very values that are stored, by which readers mask or label them.
const OF_STORED_VALUES: [&str; 7] =
    ["valid_min", "valid_max", "valid_range", "actual_range", "flag_values", "flag_masks", "flag_meanings"];

/// How an output's values relate to its input's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    /// They are the same elements.
    Copied,
    /// They are computed from the elements as stored.
    Computed,
    /// They are computed from unpacked values, so the packing no longer applies.
    Decoded,
    /// They are another quantity, on other axes.
    Unrelated,
}

pub struct Inheritance {
    pub metadata: Metadata,
    pub conversion: Option<Conversion>,
    /// The input's attributes that would be false of the output. Those that decoding has applied are not among them.
    pub outdated: Vec<String>,
}

impl Inheritance {
    /// A kind produces elements of the type `produced`, which are stored as `dtype`. If those differ, both are real
    /// numbers. The output's axis `i` is the axis `axes[i]` of the input.
    pub fn of(
        input: Option<&Stored>,
        axes: &[usize],
        values: Values,
        produced: &Dtype,
        dtype: &Dtype,
    ) -> Result<Self, String> {
        let conversion = (produced != dtype).then(|| Conversion::new(produced.clone(), dtype.clone()));
        let mut own = Self { metadata: Metadata::default(), conversion, outdated: Vec::new() };
        let Some(input) = input.filter(|_| values != Values::Unrelated) else { return Ok(own) };

        own.metadata = Metadata::clone(&input.metadata);
        let names = own.metadata.dimension_names.take().filter(|names| names.len() == input.layout.shape.len());
        own.metadata.dimension_names = names.map(|names| permuted(&names, axes));
        if values == Values::Decoded {
            own.metadata.attributes.retain(|key, _| !packing::ATTRIBUTES.contains(&key.as_str()));
        }
        own.drop_outdated(values);
        match values {
            Values::Decoded => own.set_fill(Some(Scalar::Float(f64::NAN)), false, dtype),
            _ if input.dtype == *dtype && own.conversion.is_none() => {}
            Values::Copied => {
                let read_as = own.follow_packing(input)?;
                own.retype(&read_as, dtype);
            }
            _ => own.retype(&input.dtype, dtype),
        }
        Ok(own)
    }

    fn drop_outdated(&mut self, values: Values) {
        let is_computed = values != Values::Copied;
        let is_retyped = is_computed || self.conversion.is_some();
        self.metadata.attributes.retain(|key, value| {
            let names_type = key == "_Unsigned" || (key == "dtype" && value == "bool");
            let is_outdated = (is_retyped && names_type) || (is_computed && OF_STORED_VALUES.contains(&key.as_str()));
            self.outdated.extend(is_outdated.then(|| key.clone()));
            !is_outdated
        });
    }

    /// Has the conversion read the input's bits as its attributes say, and returns the type that they stand for.
    fn follow_packing(&mut self, input: &Stored) -> Result<Dtype, String> {
        let (Some(packing), Some(conversion)) = (input.packing()?, &mut self.conversion) else {
            return Ok(input.dtype.clone());
        };
        let read_as = Dtype::of(packing.read_as);
        conversion.from = read_as.clone().in_order(conversion.from.big_endian);
        conversion.missing = packing.missing;
        conversion.missing.retain(|&value| conversion.to.hold(Scalar::Float(value)).is_none());
        // `_FillValue` is given in the stored type.
        if let Some(attribute) =
            self.metadata.attributes.get_mut(FILL_VALUE).filter(|_| read_as.kind != input.dtype.kind)
        {
            let marks: Vec<Scalar> = packing::scalars(attribute).into_iter().map(|mark| read_as.cast(mark)).collect();
            *attribute = packing::attribute(&marks);
        }
        Ok(read_as.in_order(input.dtype.big_endian))
    }

    /// Carries the fill value and the marks of missing data over to another type, as far as that holds them.
    fn retype(&mut self, old: &Dtype, new: &Dtype) {
        if self.metadata.fill_is_missing {
            self.metadata.attributes.shift_remove(FILL_VALUE);
        }
        let fill = self.metadata.fill.as_ref().map(|element| old.load(element));
        self.set_fill(fill, self.metadata.fill_is_missing, new);
        for key in [MISSING_VALUE, FILL_VALUE] {
            let marks = self.metadata.attributes.get(key).map_or_else(Vec::new, packing::scalars);
            let as_stored = marks.iter().map(|&mark| old.hold(mark).unwrap_or(mark));
            let held: Vec<Scalar> = as_stored.filter_map(|mark| new.hold(mark)).collect();
            if held.len() < marks.len() {
                self.outdated.push(key.into());
                self.metadata.attributes.shift_remove(key);
            }
            if let Some(&first) = held.first() {
                self.metadata.attributes.insert(key.into(), packing::attribute(&held));
                if let Some(conversion) = self.conversion.as_mut().filter(|_| !self.metadata.fill_is_missing) {
                    conversion.fill = first;
                }
            }
        }
    }

    fn set_fill(&mut self, fill: Option<Scalar>, is_missing: bool, dtype: &Dtype) {
        let held = fill.and_then(|fill| dtype.hold(fill));
        if is_missing && held.is_none() {
            self.outdated.push(FILL_VALUE.into());
        }
        self.metadata.fill = held.map(|held| dtype.element(held));
        self.metadata.fill_is_missing = is_missing && held.is_some();
        if let (Some(conversion), Some(fill), Some(held)) = (&mut self.conversion, fill, held) {
            conversion.fill = held;
            conversion.padding = conversion.from.element(fill);
        }
    }
}

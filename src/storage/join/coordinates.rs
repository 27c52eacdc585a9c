//! Checks that files belong together: the joined coordinate goes one way, and the other coordinates are the same.

use std::{any::Any, cmp::Ordering};

use itertools::{Itertools, izip};

use super::{Pair, source::Joined};
use crate::storage::{Contents, Dataset, Dtype, Location, Number, Packing, Variable, dtype::Scalar};

/// Of a longer coordinate, only the start is compared.
const MAX_COMPARED: u64 = 1 << 16;
/// Files may hold one coordinate in float32 and in float64.
const TOLERANCE: f64 = 2.0 * f32::EPSILON as f64;

/// The first and the last element of a file's joined coordinate, as they are stored.
pub struct Ends([[u8; 8]; 2]);

/// A type whose values are in the order of these elements, if they have one.
fn ordered_as(dtype: &Dtype) -> Option<Dtype> {
    match dtype.kind {
        'M' | 'm' => Some(Dtype::plain('i', 8).in_order(dtype.big_endian)),
        _ => dtype.number().map(|_| dtype.clone()),
    }
}

impl Ends {
    /// `None` if the coordinate is empty or is not of numbers.
    pub fn read(coordinate: &Variable) -> Result<Option<Self>, String> {
        let Ok(array) = coordinate.array() else { return Ok(None) };
        let count = array.layout.elements();
        if count == 0 || ordered_as(&array.dtype).is_none() {
            return Ok(None);
        }
        let mut ends = [[0; 8]; 2];
        for (end, index) in ends.iter_mut().zip([0, count - 1]) {
            let element = array.load(&array.layout.shape.iter().map(|_| index..index + 1).collect())?;
            end[..element.len()].copy_from_slice(&element);
        }
        Ok(Some(Self(ends)))
    }
}

/// `ends` and `paths` have an entry for each file.
pub fn check_order(name: &str, whole: &Variable, ends: &[Option<Ends>], paths: &[Location]) -> Result<(), String> {
    let Contents::Array(array) = &whole.contents else { return Ok(()) };
    let joined: &Joined = (&*array.source as &dyn Any).downcast_ref().expect("it was joined");
    let Some(dtype) = ordered_as(&array.dtype) else { return Ok(()) };
    let scale = array.packing()?.map_or(1.0, |packing| packing.scale);
    let compare = |a: Scalar, b: Scalar| {
        let order = match (a, b) {
            (Scalar::Int(a), Scalar::Int(b)) => Some(a.cmp(&b)),
            _ => a.float().partial_cmp(&b.float()),
        };
        if scale < 0.0 { order.map(Ordering::reverse) } else { order }
    };
    let mut direction = None;
    let mut previous: Option<(Scalar, &Location)> = None;
    for (ends, part, path) in izip!(ends, &joined.parts, paths) {
        let Some(Ends(ends)) = ends else { continue };
        let value = |mut element: [u8; 8]| {
            let element = &mut element[..dtype.size() as usize];
            if let Some(adjustment) = joined.common.adjustment(&part.form.dtype, &part.meaning) {
                adjustment.apply(element).map_err(|why| format!("{}: {why}", path.display()))?;
            }
            Ok::<_, String>(dtype.load(element))
        };
        let (first, last) = (value(ends[0])?, value(ends[1])?);
        let falls = *direction.get_or_insert(compare(first, last) == Some(Ordering::Greater));
        let (wanted, verb) = if falls { (Ordering::Greater, "fall") } else { (Ordering::Less, "rise") };
        if let Some((before, earlier)) = previous.filter(|(before, _)| compare(*before, first) != Some(wanted)) {
            let units = whole.text("units").map_or(String::new(), |units| format!(" {units}"));
            return Err(format!(
                "`{name}` does not {verb} from {}, which ends at {}, to {}, which starts at {}{units}; list the files \
                 in their order, and to join them regardless give `along` as a number too",
                earlier.display(),
                before.float(),
                path.display(),
                first.float(),
            ));
        }
        previous = Some((last, path));
    }
    Ok(())
}

/// The coordinate of a dimension that is not joined, as the first file has it.
pub struct Fixed<'a> {
    path: &'a str,
    variable: &'a Variable,
    values: Values,
}

#[derive(PartialEq)]
enum Values {
    Numbers(Vec<f64>),
    /// Each without its padding.
    Elements(Vec<Vec<u8>>),
}

impl Values {
    fn of(variable: &Variable) -> Result<Self, String> {
        if let Contents::Strings(strings) = &variable.contents {
            return Ok(Self::Elements(strings.iter().map(|text| text.clone().into_bytes()).collect()));
        }
        let array = variable.array()?;
        let mut region = array.layout.whole();
        region[0].end = region[0].end.min(MAX_COMPARED);
        let bytes = array.load(&region)?;
        let elements = bytes.chunks_exact(array.dtype.size() as usize);
        if array.dtype.number().is_none() {
            let unpadded = |element: &[u8]| {
                let padding = element.iter().rev().take_while(|&&byte| byte == 0).count();
                element[..element.len() - padding].to_vec()
            };
            return Ok(Self::Elements(elements.map(unpadded).collect()));
        }
        let (scale, offset) = array.packing()?.map_or((1.0, 0.0), |Packing { scale, offset, .. }| (scale, offset));
        Ok(Self::Numbers(elements.map(|element| array.dtype.load(element).float() * scale + offset).collect()))
    }
}

impl<'a> Fixed<'a> {
    pub fn read(path: &'a str, variable: &'a Variable) -> Result<Self, String> {
        Ok(Self { path, variable, values: Values::of(variable)? })
    }

    pub(super) fn check(&self, dataset: &Dataset, pair: Pair) -> Result<(), String> {
        // A file that leaves the coordinate out does not contradict it.
        if !dataset.is_dimension_coordinate(self.path) {
            return Ok(());
        }
        let own = pair.counterpart(dataset, self.path)?;
        let differ = |what| Err(format!("{pair} differ in the {what} of the coordinate `{}`", self.path));
        let dates = [self.variable, own].map(|it| it.text("units").filter(|units| units.contains(" since ")));
        if own.shape[0] != self.variable.shape[0] {
            return differ("shape");
        } else if !dates.iter().all_equal() {
            return differ("units");
        }
        let types = [self.variable, own].map(|it| it.array().ok().and_then(|array| array.dtype.number()));
        let tolerance = if types.contains(&Some(Number::F32)) { TOLERANCE } else { 1e-12 };
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * a.abs() || a.total_cmp(b).is_eq();
        match (&self.values, Values::of(own)?) {
            (Values::Numbers(first), Values::Numbers(other)) if first.iter().zip(&other).all(is_close) => Ok(()),
            (first, other) if *first == other => Ok(()),
            _ => differ("values"),
        }
    }
}
